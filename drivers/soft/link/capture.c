/* SPDX-License-Identifier: BSD-3-Clause */
/* Through libpcap, because rte_pcapng cannot record a device that has no port. */
#include "capture.h"

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <pcap/pcap.h>

#include "log.h"
#include "output.h"

struct capture {
	pthread_mutex_t lock;
	pcap_t *pcap;
	pcap_dumper_t *file;
	bool failed;
};

static int start_file(struct capture *capture, const char *path)
{
	FILE *file;
	int error = output_open("pcap", strcmp(path, "-") == 0 ? "/dev/stdout" : path, &file);

	if (error != 0)
		return error;
	/* It closes the file if it fails. */
	capture->file = pcap_dump_fopen(capture->pcap, file);
	if (capture->file == NULL)
		return FAIL(EIO, "pcap=%s: %s", path, pcap_geterr(capture->pcap));
	return pcap_dump_flush(capture->file) == 0 ? 0 : -errno;
}

int capture_open(const char *path, struct capture **capture)
{
	struct capture *opened = calloc(1, sizeof(*opened));

	if (opened != NULL)
		opened->pcap = pcap_open_dead_with_tstamp_precision(DLT_EN10MB, UINT16_MAX,
								    PCAP_TSTAMP_PRECISION_NANO);
	if (opened == NULL || opened->pcap == NULL) {
		free(opened);
		return FAIL(ENOMEM, "no memory for the capture");
	}
	pthread_mutex_init(&opened->lock, NULL);
	int error = start_file(opened, path);

	if (error != 0) {
		capture_close(opened);
		return error;
	}
	*capture = opened;
	return 0;
}

void capture_close(struct capture *capture)
{
	if (capture == NULL)
		return;
	if (capture->file != NULL)
		pcap_dump_close(capture->file);
	pcap_close(capture->pcap);
	pthread_mutex_destroy(&capture->lock);
	free(capture);
}

void capture_write(struct capture *capture, struct rte_mbuf *const *frames, unsigned int count)
{
	struct pcap_pkthdr header;
	struct timespec now;

	if (count == 0)
		return;
	pthread_mutex_lock(&capture->lock);
	clock_gettime(CLOCK_REALTIME, &now);
	header.ts = (struct timeval){ .tv_sec = now.tv_sec, .tv_usec = now.tv_nsec };
	for (unsigned int i = 0; i < count && !capture->failed; i++) {
		header.caplen = frames[i]->data_len;
		header.len = frames[i]->pkt_len;
		pcap_dump((u_char *)capture->file, &header, rte_pktmbuf_mtod(frames[i], u_char *));
	}
	/* Each burst, since the frames before a crash are the ones that matter. */
	capture->failed |= pcap_dump_flush(capture->file) != 0;
	pthread_mutex_unlock(&capture->lock);
}
