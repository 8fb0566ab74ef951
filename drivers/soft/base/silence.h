/* SPDX-License-Identifier: BSD-3-Clause */
/* What a link can tell a requester whose peer has not answered in time. */
#ifndef SLUICE_SOFT_SILENCE_H
#define SLUICE_SOFT_SILENCE_H

enum silence {
	SILENCE_UNEXPLAINED, /* a frame may be lost or late, or the peer paused or dead */
	SILENCE_EXCUSED,     /* the peer lives, and has had no chance to be heard */
	SILENCE_CERTAIN,     /* it has had that chance, so waiting longer will not help */
	SILENCE_OF_DEATH,
};

#endif
