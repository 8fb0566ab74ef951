/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A kernel ends the connections of a process that is killed. On a local link or memif its peers
 * do, since they can ask the link who lives.
 */
#include "cm.h"

#define CHECK_MS 200u
/* Asking takes system calls, which must not keep an idle member of a large job busy. */
#define MS_PER_MEMBER 16u
#define LONGEST_CHECK_MS 2000u
/* For the device to read what a member sent before it died, such as its RTU or its DREQ. */
#define LAST_MESSAGES_MS 100u

static struct sluice_connection *connection_of(struct index_node *node)
{
	return INDEX_OWNER(node, struct sluice_connection, by_member);
}

/* Returns whether any of the member's connections hears of a death only now. */
static bool check_member(const struct sluice_device *device, struct index_node *node)
{
	const uint8_t *mac = connection_of(node)->peer.mac;
	uint64_t member = node->key.words[0], life = class_peer_life(device, mac);
	bool is_dead = class_peer_state(device, mac) == PEER_DEAD;
	bool is_news = false;

	for (struct index_node *next; node != NULL && node->key.words[0] == member; node = next) {
		struct sluice_connection *connection = connection_of(node);
		bool is_replaced =
			life != 0 && connection->peer_life != 0 && life != connection->peer_life;

		next = index_next(node);
		if (!is_dead && !is_replaced)
			continue;
		is_news |= !connection->peer_has_died;
		if (connection->peer_has_died)
			cm_end(connection,
			       connection->state >= CM_ESTABLISHED ? SLUICE_CM_DISCONNECTED
								   : SLUICE_CM_FAILED,
			       -ECONNRESET);
		connection->peer_has_died = true;
	}
	return is_news;
}

void cm_check_peers(struct sluice_cm *cm, uint64_t now)
{
	uint32_t members = 0;
	bool has_news = false;

	for (struct index_node *node = index_first(&cm->members); node != NULL; members++) {
		struct index_key next = index_number(node->key.words[0] + 1);

		has_news |= check_member(cm->gsi.device, node);
		node = index_from(&cm->members, next);
	}
	uint32_t interval = RTE_MIN(CHECK_MS + members * MS_PER_MEMBER, LONGEST_CHECK_MS);

	cm->next_peer_check = now + (has_news ? LAST_MESSAGES_MS : interval);
}
