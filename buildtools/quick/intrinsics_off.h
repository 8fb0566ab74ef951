/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Some of DPDK's headers include every x86 intrinsic, and parsing those is most of the time that a
 * file takes to compile. Below AVX they need little beyond SSE, so this sets gcc's and clang's
 * include guards while they are read. A file that includes <immintrin.h> itself still gets all of
 * it.
 */
#pragma push_macro("_X86INTRIN_H_INCLUDED")
#pragma push_macro("_IMMINTRIN_H_INCLUDED")
#pragma push_macro("__X86INTRIN_H")
#pragma push_macro("__IMMINTRIN_H")
#if defined(__SSE4_2__) && !defined(__AVX__)
#include <nmmintrin.h>
#define _X86INTRIN_H_INCLUDED
#define _IMMINTRIN_H_INCLUDED
#define __X86INTRIN_H
#define __IMMINTRIN_H
#if defined(__clang__) || __GNUC__ < 11
#include <ia32intrin.h>
#include <rtmintrin.h>
#else
#include <x86gprintrin.h>
#endif
#endif
