# SPDX-License-Identifier: BSD-3-Clause
bench_sources = files(
    'bandwidth.c', 'channel.c', 'channel_rdma.c', 'channel_socket.c', 'client.c', 'cores.c', 'device.c', 'flush.c',
    'latency.c', 'main.c', 'options.c', 'pair.c', 'plan.c', 'process.c', 'report.c', 'server.c', 'session.c',
    'target.c', 'tests.c', 'values.c', 'verify.c',
)
bench_sources += files('chain.c', 'chain_client.c', 'chain_relay.c')
