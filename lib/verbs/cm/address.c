/* SPDX-License-Identifier: BSD-3-Clause */
/* Binding an ID, and resolving its peer and its route. */
#include <ifaddrs.h>

#include <rte_cycles.h>

#include "cma.h"

#define FIRST_DYNAMIC_PORT 32768
#define DYNAMIC_PORTS 28232
/* Connections may use up those, and leave these for listeners. */
#define FIRST_SPARE_PORT (FIRST_DYNAMIC_PORT + DYNAMIC_PORTS)
#define SPARE_PORTS (UINT16_MAX + 1 - FIRST_SPARE_PORT)
#define QUICK_TRIES 16
#define EXACTLY 2 /* a path record's selector */

bool cma_read_address(const struct sockaddr *address, struct sluice_gid *gid, uint16_t *port)
{
	const struct sockaddr_in *ipv4 = (const void *)address;
	const struct sockaddr_in6 *ipv6 = (const void *)address;

	*gid = gid_of_address(&(in_addr_t){ INADDR_ANY }, GID_IPV4_BYTES);
	*port = 0;
	if (address == NULL || (address->sa_family != AF_INET && address->sa_family != AF_INET6))
		return false;
	*gid = address->sa_family == AF_INET ? gid_of_address(&ipv4->sin_addr, GID_IPV4_BYTES)
					     : gid_of_address(&ipv6->sin6_addr, sizeof(*gid));
	*port = ntohs(ipv4->sin_port);
	return true;
}

void cma_write_address(struct sockaddr_storage *address, const struct sluice_gid *gid,
		       uint16_t port)
{
	struct sockaddr_in *ipv4 = (void *)address;
	struct sockaddr_in6 *ipv6 = (void *)address;

	*address = (struct sockaddr_storage){ .ss_family = gid_is_ipv4(gid) ? AF_INET : AF_INET6 };
	ipv4->sin_port = htons(port);
	if (gid_is_ipv4(gid))
		memcpy(&ipv4->sin_addr, gid->bytes + GID_IPV4_OFFSET, sizeof(ipv4->sin_addr));
	else
		memcpy(&ipv6->sin6_addr, gid, sizeof(*gid));
}

__be16 rdma_get_src_port(struct rdma_cm_id *id)
{
	return id->route.addr.src_sin.sin_port;
}

__be16 rdma_get_dst_port(struct rdma_cm_id *id)
{
	return id->route.addr.dst_sin.sin_port;
}

static bool is_loopback(const struct sluice_gid *gid)
{
	return gid_is_ipv4(gid) ? gid->bytes[GID_IPV4_OFFSET] == IN_LOOPBACKNET
				: memcmp(gid, &in6addr_loopback, sizeof(*gid)) == 0;
}

static bool is_of_this_host(const struct sluice_gid *gid)
{
	struct ifaddrs *all;
	bool found = false;

	if (getifaddrs(&all) != 0)
		return false;
	for (const struct ifaddrs *each = all; each != NULL && !found; each = each->ifa_next) {
		struct sluice_gid own;
		uint16_t port;

		found = cma_read_address(each->ifa_addr, &own, &port) && gid_equal(&own, gid);
	}
	freeifaddrs(all);
	return found;
}

/* The index of the device's address that stands for one of the program's own, or -1. */
static int own_index(const struct runtime *runtime, const struct sluice_gid *gid)
{
	uint8_t mac[6];

	if (runtime->lid == 0)
		return is_loopback(gid) ? 0 : gid_find_index(runtime->device, gid, true);
	return is_loopback(gid) || sluice_local_mac(runtime->device, gid, mac) == 0 ||
			       is_of_this_host(gid)
		       ? LOCAL_LINK_IPV4_INDEX
		       : -1;
}

int cma_publish(const struct cma_id *id)
{
	const struct rdma_addr *addresses = &id->rdma.route.addr;
	struct directory_entry entry = { .listens = id->state == CMA_LISTENING ||
						    (id->sibling != NULL &&
						     id->sibling->state == CMA_LISTENING) };
	uint16_t port;

	if (!id->holds_port)
		return 0;
	cma_read_address(&addresses->dst_addr, &entry.destination, &port);
	cma_read_address(&addresses->src_addr, &entry.address, &port);
	return directory_publish(&id->runtime->directory, cma_space(id), port, &entry);
}

bool cma_listens_for(const struct cma_id *id, const struct sluice_gid *destination)
{
	struct sluice_gid own;
	uint16_t port;

	cma_read_address(&id->rdma.route.addr.src_addr, &own, &port);
	if (id->state != CMA_LISTENING || (id->sibling == NULL && !id->is_family_only))
		return id->state == CMA_LISTENING;
	return gid_is_ipv4(&own) == gid_is_ipv4(destination) &&
	       (id->sibling == NULL || id->runtime->lid != 0 || gid_is_unspecified(&own) ||
		is_loopback(&own) || gid_equal(&own, destination));
}

/* An IPv4 ID may share its port with an IPv6 ID that has AFONLY: see Linux's cma_check_port(). */
static struct cma_id *find_sibling(const struct cma_id *id, bool is_ipv4, uint16_t port)
{
	struct cma_id *each;

	TAILQ_FOREACH (each, &id->runtime->cm_registry->all, link) {
		if (each->holds_port && each->sibling == NULL && each->rdma.ps == id->rdma.ps &&
		    ntohs(rdma_get_src_port(&each->rdma)) == port &&
		    (each->rdma.route.addr.src_addr.sa_family == AF_INET) != is_ipv4 &&
		    (is_ipv4 ? each : id)->is_family_only)
			break;
	}
	return each;
}

/* No message is addressed by the port of an ID that connects, so it may share one if need be. */
static int claim_any_port(struct cma_id *id, bool connects, uint16_t *port)
{
	struct directory *directory = &id->runtime->directory;
	enum directory_space space = cma_space(id);
	int error = directory_claim_any(directory, space, FIRST_DYNAMIC_PORT, DYNAMIC_PORTS,
					QUICK_TRIES, port);

	if (error == EADDRNOTAVAIL && connects) {
		*port = FIRST_DYNAMIC_PORT + (rte_rdtsc() >> 4) % DYNAMIC_PORTS;
		return 0;
	}
	if (error == EADDRNOTAVAIL)
		error = directory_claim_any(directory, space, FIRST_SPARE_PORT, SPARE_PORTS,
					    SPARE_PORTS, port);
	if (error == EADDRNOTAVAIL)
		error = directory_claim_any(directory, space, FIRST_DYNAMIC_PORT, DYNAMIC_PORTS,
					    DYNAMIC_PORTS, port);
	id->holds_port = error == 0;
	return error;
}

static int claim_port(struct cma_id *id, bool is_ipv4, uint16_t port)
{
	int error = directory_claim(&id->runtime->directory, cma_space(id), port);

	id->sibling = error == EADDRINUSE ? find_sibling(id, is_ipv4, port) : NULL;
	if (id->sibling != NULL)
		id->sibling->sibling = id;
	id->holds_port = error == 0 || id->sibling != NULL;
	return id->holds_port ? 0 : error;
}

void cma_unbind(struct cma_id *id)
{
	if (id->sibling != NULL) {
		id->sibling->sibling = NULL;
		cma_publish(id->sibling);
	} else if (id->holds_port) {
		directory_release(&id->runtime->directory, cma_space(id),
				  ntohs(rdma_get_src_port(&id->rdma)));
	}
	id->sibling = NULL;
	id->holds_port = false;
}

int cma_bind(struct cma_id *id, const struct sluice_gid *gid, uint16_t port, bool connects)
{
	int index = gid_is_unspecified(gid) ? 0 : own_index(id->runtime, gid);

	if (id->state != CMA_IDLE)
		return EINVAL;
	if (index < 0)
		return EADDRNOTAVAIL;
	int error = port != 0 ? claim_port(id, gid_is_ipv4(gid), port)
			      : claim_any_port(id, connects, &port);

	if (error != 0)
		return error;
	cma_write_address(&id->rdma.route.addr.src_storage, gid, port);
	if (!gid_is_unspecified(gid))
		cma_id_place(id, index);
	id->state = CMA_BOUND;
	return 0;
}

int rdma_bind_addr(struct rdma_cm_id *rdma, struct sockaddr *address)
{
	struct cma_id *id = cma_id(rdma);
	struct sluice_gid gid;
	uint16_t port;

	CMA_CONTROL(id, verbs_minus_one(EIO));
	return verbs_minus_one(cma_read_address(address, &gid, &port)
				       ? cma_bind(id, &gid, port, false)
				       : EAFNOSUPPORT);
}

void cma_set_peer(struct cma_id *id, const struct sluice_gid *peer)
{
	id->peer = *peer;
	memcpy(&id->rdma.route.addr.addr.ibaddr.dgid, peer, sizeof(*peer));
}

/* If no member has the port, our own manager will refuse it as that one's would. */
bool cma_find_peer(struct cma_id *id)
{
	struct directory_entry entry;
	struct sluice_gid peer;
	uint16_t port;

	cma_read_address(&id->rdma.route.addr.dst_addr, &peer, &port);
	if (gid_is_group(&peer) || (id->runtime->lid == 0 && !is_loopback(&peer))) {
		cma_set_peer(id, &peer);
		return true;
	}
	if (!directory_find(&id->runtime->directory, cma_space(id), port, &entry)) {
		entry = (struct directory_entry){ .listens = id->runtime->lid == 0 };
		sluice_address_gid(id->runtime->device, id->address_index, &entry.member);
	}
	cma_set_peer(id, &entry.member);
	return entry.listens;
}

/* The index of the address to send from, or -1. */
static int find_route(const struct cma_id *id, const struct sluice_gid *peer)
{
	const struct runtime *runtime = id->runtime;

	if (gid_is_group(peer))
		return id->rdma.verbs != NULL ? (int)id->address_index
					      : gid_find_index(runtime->device, peer, false);
	if (runtime->lid != 0 || is_loopback(peer))
		return own_index(runtime, peer);
	if (id->rdma.verbs != NULL)
		return (int)id->address_index;
	return RTE_MAX(sluice_neigh_route(sluice_cm_neigh(runtime->cm), peer), -1);
}

/* An ID that is bound to no address in particular now takes the one that leads to its peer. */
static int take_route(struct cma_id *id, int index, const struct sluice_gid *peer, uint16_t port)
{
	struct rdma_addr *addresses = &id->rdma.route.addr;
	struct sluice_gid source = *peer;
	uint8_t mac[6];

	if (gid_is_group(peer) || (id->runtime->lid == 0 && !is_loopback(peer)) ||
	    sluice_local_mac(id->runtime->device, peer, mac) == 0)
		sluice_address_gid(id->runtime->device, index, &source);
	if (id->rdma.verbs == NULL)
		cma_write_address(&addresses->src_storage, &source,
				  ntohs(rdma_get_src_port(&id->rdma)));
	cma_write_address(&addresses->dst_storage, peer, port);
	cma_id_place(id, index);
	cma_find_peer(id);
	return cma_publish(id);
}

static int resolve_address(struct cma_id *id, const struct sockaddr *source,
			   const struct sockaddr *destination)
{
	struct rdma_cm_event event = { .id = &id->rdma, .event = RDMA_CM_EVENT_ADDR_RESOLVED };
	struct sluice_gid own, peer;
	uint16_t own_port, port;

	CMA_CONTROL(id, EIO);
	if (!cma_read_address(destination, &peer, &port))
		return EAFNOSUPPORT;
	if (!cma_reserve_event(id->runtime))
		return ENOMEM;
	if (gid_is_unspecified(&peer))
		sluice_gid_parse(gid_is_ipv4(&peer) ? "127.0.0.1" : "::1", &peer);
	cma_read_address(source, &own, &own_port);
	int error = id->state == CMA_IDLE ? cma_bind(id, &own, own_port, true) : 0;

	if (error != 0 || id->state != CMA_BOUND)
		return error != 0 ? error : EINVAL;
	int index = find_route(id, &peer);

	event.status = index < 0 ? -ENETUNREACH : -take_route(id, index, &peer, port);
	if (event.status == 0)
		id->state = CMA_ADDRESS_RESOLVED;
	else
		event.event = RDMA_CM_EVENT_ADDR_ERROR;
	cma_raise(id, &event);
	return 0;
}

/* Neither takes any time. The peer's MAC is asked for when connecting. */
int rdma_resolve_addr(struct rdma_cm_id *id, struct sockaddr *source, struct sockaddr *destination,
		      int timeout_ms __rte_unused)
{
	return cma_finish(cma_id(id), resolve_address(cma_id(id), source, destination));
}

void cma_describe_path(struct cma_id *id)
{
	const struct rdma_ib_addr *gids = &id->rdma.route.addr.addr.ibaddr;

	id->path = (struct ibv_sa_path_rec){ .dgid = gids->dgid,
					     .sgid = gids->sgid,
					     .hop_limit = DEFAULT_HOP_LIMIT,
					     .traffic_class = id->traffic_class,
					     .reversible = 1,
					     .numb_path = 1,
					     .pkey = VERBS_PKEY,
					     .mtu_selector = EXACTLY,
					     .mtu = mtu_code(id->runtime->attr.mtu),
					     .packet_life_time_selector = EXACTLY,
					     .packet_life_time = RTE_MAX(id->ack_timeout, 1) - 1 };
	id->rdma.route.path_rec = &id->path;
	id->rdma.route.num_paths = 1;
}

static int resolve_route(struct cma_id *id)
{
	CMA_CONTROL(id, EIO);
	if (id->state != CMA_ADDRESS_RESOLVED)
		return EINVAL;
	if (!cma_reserve_event(id->runtime))
		return ENOMEM;
	cma_describe_path(id);
	id->state = CMA_ROUTE_RESOLVED;
	cma_raise(id, &(struct rdma_cm_event){ .id = &id->rdma,
					       .event = RDMA_CM_EVENT_ROUTE_RESOLVED });
	return 0;
}

int rdma_resolve_route(struct rdma_cm_id *id, int timeout_ms __rte_unused)
{
	return cma_finish(cma_id(id), resolve_route(cma_id(id)));
}

struct ibv_ah_attr cma_ah_attr(const struct cma_id *id, const struct sluice_gid *peer)
{
	struct ibv_ah_attr attr = { .grh = { .sgid_index = id->address_index,
					     .hop_limit = DEFAULT_HOP_LIMIT,
					     .traffic_class = id->traffic_class },
				    .is_global = 1,
				    .port_num = VERBS_PORT };

	memcpy(&attr.grh.dgid, peer, sizeof(*peer));
	return attr;
}
