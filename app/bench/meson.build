# SPDX-License-Identifier: BSD-3-Clause
bench_sources = files(
    'arrivals.c', 'bandwidth.c', 'channel.c', 'channel_rdma.c', 'channel_socket.c', 'client.c',
    'cores.c', 'device.c', 'flush.c', 'latency.c', 'latency_unreliable.c', 'main.c', 'monitor.c',
    'options.c', 'pair.c', 'path.c', 'plan.c', 'process.c', 'queues.c', 'report.c', 'run.c',
    'server.c', 'session.c', 'target.c', 'tests.c', 'transport.c', 'values.c', 'verify.c',
)
bench_sources += files('chain.c', 'chain_client.c', 'chain_relay.c')
bench_sources += files(
    'local/create.c', 'local/keys.c', 'local/local.c', 'local/reach.c', 'local/spread.c',
)
bench_sources += files(
    'prompt/commands.c', 'prompt/completion.c', 'prompt/prompt.c', 'prompt/script.c',
    'prompt/settings.c', 'prompt/words.c', 'prompt/worker.c',
)
