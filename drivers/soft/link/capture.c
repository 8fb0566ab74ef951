/* SPDX-License-Identifier: BSD-3-Clause */
/* Through libpcap, because rte_pcapng cannot record a device that has no port. */
#include "link/capture.h"

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <time.h>

#include <pcap/pcap.h>

#include "log.h"

struct capture {
	pthread_mutex_t lock;
	pcap_t *pcap;
	pcap_dumper_t *file;
	bool failed;
};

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
	opened->file = pcap_dump_open(opened->pcap, path);
	if (opened->file == NULL) {
		int error = FAIL(EIO, "cannot write the capture %s: give pcap= a writable path",
				 pcap_geterr(opened->pcap));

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
	if (!capture->failed &&
	    (pcap_dump_flush(capture->file) != 0 || ferror(pcap_dump_file(capture->file)))) {
		capture->failed = true;
		LOG_WARNING_LINE("the capture ends here: %s", strerror(errno));
	}
	pthread_mutex_unlock(&capture->lock);
}
