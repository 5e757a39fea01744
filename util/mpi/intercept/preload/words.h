/* Calling MPI without its types.  In every ABI, each parameter is passed as a word of its own. */
#ifndef PRELOAD_WORDS_H
#define PRELOAD_WORDS_H

#include <stdint.h>

typedef uintptr_t word;
typedef void (*function)(void);

#define LIST_0(type)
#define LIST_1(type) type a
#define LIST_2(type) LIST_1(type), type b
#define LIST_3(type) LIST_2(type), type c
#define LIST_4(type) LIST_3(type), type d
#define LIST_5(type) LIST_4(type), type e
#define LIST_6(type) LIST_5(type), type f
#define LIST_7(type) LIST_6(type), type g
#define LIST_8(type) LIST_7(type), type h
#define LIST_9(type) LIST_8(type), type i
#define LIST_10(type) LIST_9(type), type j
#define LIST_11(type) LIST_10(type), type k
#define LIST_12(type) LIST_11(type), type l

#define CALL_WITH(target, n) ((int (*)(LIST_##n(word)))(target))

#endif
