/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The firmware keeps its contexts in host pages, which it asks for and gives back at any time. The
 * commands and the limits are those of Linux's core/pagealloc.c.
 */
#ifndef SLUICE_HCA_PAGES_H
#define SLUICE_HCA_PAGES_H

#include "hca_core.h"

int hca_pages_give_boot(struct hca_core *core);
int hca_pages_give_init(struct hca_core *core);
/* Answers a request for pages. A negative count offers some back. */
void hca_pages_serve(struct hca_core *core, uint16_t function, int32_t count);
void hca_pages_reclaim(struct hca_core *core);

#endif
