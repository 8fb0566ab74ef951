/* SPDX-License-Identifier: BSD-3-Clause */
/* Keys coming and going, and the model of what each grants. */
#include "parts.h"

#define WORD 8u

struct view view_of_memory(const void *start, uint32_t bytes, uint32_t key)
{
	struct view view = { .address = (uintptr_t)start, .length = bytes, .key = key };

	for (uint8_t i = 0; i < TARGET_PAGES; i++)
		view.pages[i] = i;
	return view;
}

struct view view_part(const struct view *view, uint32_t offset, uint32_t length)
{
	struct view part = *view;

	part.address += offset;
	part.first += offset;
	part.length = length;
	return part;
}

struct sluice_send view_register(struct workout *w, struct sluice_mr *mr, uint8_t *start,
				 uint32_t pages, struct view *view)
{
	void *list[TARGET_PAGES];

	*view = view_of_memory(NULL, pages * PAGE, 0);
	for (uint32_t i = 1; i < pages; i++) {
		uint32_t other = below(w, i + 1);

		RTE_SWAP(view->pages[i], view->pages[other]);
	}
	for (uint32_t i = 0; i < pages; i++)
		list[i] = start + (size_t)view->pages[i] * PAGE;
	uint32_t skipped = below(w, PAGE / WORD / 2) * WORD;

	view->address = (uint64_t)random_bits(&w->random) * PAGE;
	*view = view_part(view, skipped, view->length - skipped - below(w, 100));
	workout_called(w, sluice_mr_set_pages(mr, &(struct sluice_page_list){ list, pages, PAGE,
									      view->address,
									      view->length }));
	view->key = sluice_mr_rkey(mr);
	w->result->key_operations++;
	return (struct sluice_send){ .opcode = SLUICE_OP_FAST_REGISTER,
				     .fast_register = { mr, REMOTE_RIGHTS } };
}

void view_end(struct workout *w, enum remote_view which)
{
	if (w->views[which].length != 0)
		w->stale_remote = w->views[which];
	w->views[which].length = 0;
	if (which == WINDOW_2)
		w->window_2_is_bound = false;
}

static void run(struct workout *w, struct sluice_send send)
{
	struct sluice_completion done;

	send.flags = SLUICE_SEND_SIGNALED;
	workout_post(w, w->stand_in != NULL ? w->stand_in : w->responders[0], &send, 1);
	while (!workout_poll(w, w->key_cq, &done))
		continue;
	if (done.status != SLUICE_SUCCESS)
		workout_fail(w, "opcode %u: %s", send.opcode, sluice_status_text(done.status));
	w->result->key_operations++;
}

static void invalidate(struct workout *w, enum remote_view which)
{
	run(w, (struct sluice_send){ .opcode = SLUICE_OP_LOCAL_INVALIDATE,
				     .invalidate_key = w->views[which].key });
	view_end(w, which);
}

static void bind(struct workout *w, enum remote_view which, const struct sluice_mr *mr,
		 bool is_empty)
{
	struct sluice_mw *mw = w->windows[which - WINDOW_1];
	uint32_t offset = below(w, TARGET_BYTES / WORD / 2) * WORD;
	uint32_t length = is_empty ? 0 : WORD + below(w, TARGET_BYTES - offset - WORD);
	struct view view = view_part(&w->views[REGION], offset, length);

	view.key = sluice_rkey_next(sluice_mw_rkey(mw));
	run(w, (struct sluice_send){ .opcode = SLUICE_OP_BIND,
				     .remote_address = view.address,
				     .rkey = view.key,
				     .bind = { mw, mr, length, REMOTE_RIGHTS } });
	view_end(w, which);
	w->views[which] = view;
}

static void bind_to_a_region_that_goes(struct workout *w)
{
	struct sluice_mr *mr;

	workout_called(w, sluice_mr_register(w->pd, w->memory->target, TARGET_BYTES,
					     SLUICE_ACCESS_LOCAL_WRITE | SLUICE_ACCESS_WINDOW_BIND,
					     &mr));
	bind(w, WINDOW_1, mr, false);
	workout_called(w, sluice_mr_deregister(mr));
	view_end(w, WINDOW_1);
}

static void toggle_window_2(struct workout *w)
{
	if (w->window_2_is_bound) {
		invalidate(w, WINDOW_2);
		return;
	}
	bind(w, WINDOW_2, w->region, false);
	/* It serves only the QP that bound it. */
	if (w->stand_in != NULL)
		view_end(w, WINDOW_2);
	w->window_2_is_bound = true;
}

void views_change(struct workout *w)
{
	uint32_t choice = below(w, 10);

	if (choice < 3 && w->views[FAST_REGION].length != 0)
		invalidate(w, FAST_REGION);
	else if (choice < 4 && w->views[FAST_REGION].length == 0)
		run(w, view_register(w, w->fast_target, w->memory->target[0], TARGET_PAGES,
				     &w->views[FAST_REGION]));
	else if (choice < 7)
		toggle_window_2(w);
	else if (choice < 9)
		bind(w, WINDOW_1, w->region, one_in(&w->random, 5));
	else
		bind_to_a_region_that_goes(w);
}
