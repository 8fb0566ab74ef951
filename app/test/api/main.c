/* SPDX-License-Identifier: BSD-3-Clause */
/* The public API alone, on the device that $SLUICE_TEST_DEVICE names. */
#include "topics.h"

int main(int argc, char **argv)
{
	static const struct topic topics[] = {
		{ "operations", test_operations },
		{ "requests", test_requests },
		{ "errors", test_errors },
		{ "polling", test_polling },
		{ "states", test_states },
		{ "objects", test_objects },
		{ "devices", test_devices },
		{ "cross_channel", test_cross_channel },
		{ "flush", test_flush },
		{ "datagrams", test_datagrams },
		{ "unreliable", test_unreliable },
		{ "shared_queues", test_shared_queues },
		{ "xrc", test_xrc },
		{ "dc", test_dc },
		{ "dma_key", test_dma_key },
		{ "inline_receive", test_inline_receive },
		{ "keys", test_keys },
	};

	return fixture_main(argc, argv, topics, COUNT_OF(topics));
}
