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
#define IPV4_OFFSET 12
#define HOP_LIMIT 64
#define EXACTLY 2 /* a path record's selector */

bool cma_read_address(const struct sockaddr *address, struct sluice_gid *gid, uint16_t *port)
{
	const struct sockaddr_in *ipv4 = (const void *)address;
	const struct sockaddr_in6 *ipv6 = (const void *)address;

	*gid = (struct sluice_gid){ .bytes = { [10] = 0xff, [11] = 0xff } };
	*port = 0;
	if (address == NULL || (address->sa_family != AF_INET && address->sa_family != AF_INET6))
		return false;
	if (address->sa_family == AF_INET)
		memcpy(gid->bytes + IPV4_OFFSET, &ipv4->sin_addr, sizeof(ipv4->sin_addr));
	else
		memcpy(gid, &ipv6->sin6_addr, sizeof(*gid));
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
		memcpy(&ipv4->sin_addr, gid->bytes + IPV4_OFFSET, sizeof(ipv4->sin_addr));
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

static bool is_wildcard(const struct sluice_gid *gid)
{
	static const struct sluice_gid zeros;

	return memcmp(gid_is_ipv4(gid) ? gid->bytes + IPV4_OFFSET : gid->bytes, &zeros,
		      gid_is_ipv4(gid) ? sizeof(*gid) - IPV4_OFFSET : sizeof(*gid)) == 0;
}

static bool is_loopback(const struct sluice_gid *gid)
{
	return gid_is_ipv4(gid) ? gid->bytes[IPV4_OFFSET] == IN_LOOPBACKNET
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

		found = cma_read_address(each->ifa_addr, &own, &port) &&
			memcmp(&own, gid, sizeof(own)) == 0;
	}
	freeifaddrs(all);
	return found;
}

/* The index of the device's address that stands for one of the program's own, or -1. */
static int own_index(const struct engine *engine, const struct sluice_gid *gid)
{
	uint8_t mac[6];

	if (engine->lid == 0)
		return is_loopback(gid) ? 0 : face_address_index(engine, gid);
	return is_loopback(gid) || sluice_local_mac(engine->device, gid, mac) == 0 ||
			       is_of_this_host(gid)
		       ? ENGINE_LOCAL_ADDRESS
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
	cma_read_address(&addresses->dst_addr, &entry.dialled, &port);
	cma_read_address(&addresses->src_addr, &entry.address, &port);
	return directory_publish(&id->engine->directory, cma_space(id), port, &entry);
}

bool cma_listens_for(const struct cma_id *id, const struct sluice_gid *dialled)
{
	struct sluice_gid own;
	uint16_t port;

	cma_read_address(&id->rdma.route.addr.src_addr, &own, &port);
	if (id->state != CMA_LISTENING || (id->sibling == NULL && !id->is_family_only))
		return id->state == CMA_LISTENING;
	return gid_is_ipv4(&own) == gid_is_ipv4(dialled) &&
	       (id->sibling == NULL || id->engine->lid != 0 || is_wildcard(&own) ||
		is_loopback(&own) || memcmp(&own, dialled, sizeof(own)) == 0);
}

/* As in Linux, an IPv4 ID may share its port with an IPv6 ID that has AFONLY. */
static struct cma_id *find_sibling(const struct cma_id *id, bool is_ipv4, uint16_t port)
{
	struct cma_id *each;

	TAILQ_FOREACH (each, &id->engine->cm_registry->all, link) {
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
	struct directory *directory = &id->engine->directory;
	enum directory_space space = cma_space(id);
	int error =
		directory_claim_quickly(directory, space, FIRST_DYNAMIC_PORT, DYNAMIC_PORTS, port);

	if (error == EADDRNOTAVAIL && connects) {
		*port = FIRST_DYNAMIC_PORT + (rte_rdtsc() >> 4) % DYNAMIC_PORTS;
		return 0;
	}
	if (error == EADDRNOTAVAIL)
		error = directory_claim_any(directory, space, FIRST_SPARE_PORT, SPARE_PORTS, port);
	if (error == EADDRNOTAVAIL)
		error = directory_claim_any(directory, space, FIRST_DYNAMIC_PORT, DYNAMIC_PORTS,
					    port);
	id->holds_port = error == 0;
	return error;
}

static int claim_port(struct cma_id *id, bool is_ipv4, uint16_t port)
{
	int error = directory_claim(&id->engine->directory, cma_space(id), port);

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
		directory_release(&id->engine->directory, cma_space(id),
				  ntohs(rdma_get_src_port(&id->rdma)));
	}
	id->sibling = NULL;
	id->holds_port = false;
}

static int bind_for(struct cma_id *id, const struct sluice_gid *gid, uint16_t port, bool connects)
{
	int index = is_wildcard(gid) ? 0 : own_index(id->engine, gid);

	if (id->state != CMA_IDLE)
		return EINVAL;
	if (index < 0)
		return EADDRNOTAVAIL;
	int error = port != 0 ? claim_port(id, gid_is_ipv4(gid), port)
			      : claim_any_port(id, connects, &port);

	if (error != 0)
		return error;
	cma_write_address(&id->rdma.route.addr.src_storage, gid, port);
	if (!is_wildcard(gid))
		cma_id_place(id, index);
	id->state = CMA_BOUND;
	return 0;
}

int cma_bind(struct cma_id *id, const struct sluice_gid *gid, uint16_t port)
{
	return bind_for(id, gid, port, false);
}

static int bind_address(struct cma_id *id, const struct sockaddr *address)
{
	struct sluice_gid gid;
	uint16_t port;

	CMA_CONTROL(id);
	return cma_read_address(address, &gid, &port) ? cma_bind(id, &gid, port) : EAFNOSUPPORT;
}

int rdma_bind_addr(struct rdma_cm_id *id, struct sockaddr *address)
{
	return face_minus_one(bind_address(cma_id(id), address));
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
	if (gid_is_group(&peer) || (id->engine->lid == 0 && !is_loopback(&peer))) {
		cma_set_peer(id, &peer);
		return true;
	}
	if (!directory_find(&id->engine->directory, cma_space(id), port, &entry)) {
		entry = (struct directory_entry){ .listens = id->engine->lid == 0 };
		sluice_address_gid(id->engine->device, id->address_index, &entry.member);
	}
	cma_set_peer(id, &entry.member);
	return entry.listens;
}

/* The index of the address to send from, or -1. */
static int find_route(const struct cma_id *id, const struct sluice_gid *peer)
{
	const struct engine *engine = id->engine;

	if (gid_is_group(peer))
		return id->rdma.verbs != NULL ? (int)id->address_index
					      : face_address_like(engine, peer);
	if (engine->lid != 0 || is_loopback(peer))
		return own_index(engine, peer);
	if (id->rdma.verbs != NULL)
		return (int)id->address_index;
	return RTE_MAX(sluice_neigh_route(sluice_cm_neigh(engine->cm), peer), -1);
}

/* An ID that is bound to no address in particular now takes the one that leads to its peer. */
static int take_route(struct cma_id *id, int index, const struct sluice_gid *peer, uint16_t port)
{
	struct rdma_addr *addresses = &id->rdma.route.addr;
	struct sluice_gid source = *peer;
	uint8_t mac[6];

	if (gid_is_group(peer) || (id->engine->lid == 0 && !is_loopback(peer)) ||
	    sluice_local_mac(id->engine->device, peer, mac) == 0)
		sluice_address_gid(id->engine->device, index, &source);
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

	CMA_CONTROL(id);
	if (!cma_read_address(destination, &peer, &port))
		return EAFNOSUPPORT;
	if (!cma_reserve_event(id->engine))
		return ENOMEM;
	if (is_wildcard(&peer))
		sluice_gid_parse(gid_is_ipv4(&peer) ? "127.0.0.1" : "::1", &peer);
	cma_read_address(source, &own, &own_port);
	int error = id->state == CMA_IDLE ? bind_for(id, &own, own_port, true) : 0;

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
					     .hop_limit = HOP_LIMIT,
					     .traffic_class = id->traffic_class,
					     .reversible = 1,
					     .numb_path = 1,
					     .pkey = FACE_PKEY,
					     .mtu_selector = EXACTLY,
					     .mtu = mtu_code(id->engine->attr.mtu),
					     .packet_life_time_selector = EXACTLY,
					     .packet_life_time = RTE_MAX(id->ack_timeout, 1) - 1 };
	id->rdma.route.path_rec = &id->path;
	id->rdma.route.num_paths = 1;
}

static int resolve_route(struct cma_id *id)
{
	CMA_CONTROL(id);
	if (id->state != CMA_ADDRESS_RESOLVED)
		return EINVAL;
	if (!cma_reserve_event(id->engine))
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
					     .hop_limit = HOP_LIMIT,
					     .traffic_class = id->traffic_class },
				    .is_global = 1,
				    .port_num = FACE_PORT };

	memcpy(&attr.grh.dgid, peer, sizeof(*peer));
	return attr;
}
