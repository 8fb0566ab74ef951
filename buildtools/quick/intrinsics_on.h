/* SPDX-License-Identifier: BSD-3-Clause */
/* Undoes intrinsics_off.h. */
#pragma pop_macro("_X86INTRIN_H_INCLUDED")
#pragma pop_macro("_IMMINTRIN_H_INCLUDED")
#pragma pop_macro("__X86INTRIN_H")
#pragma pop_macro("__IMMINTRIN_H")
