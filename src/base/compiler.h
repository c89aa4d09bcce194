/* Compiler extensions that GCC and Clang share, and small generic macros. */
#ifndef CTK_BASE_COMPILER_H
#define CTK_BASE_COMPILER_H

#define CTK_INLINE [[gnu::always_inline]] static inline
/* These two have GNU syntax because they follow `static` or a declarator, where a C23 attribute
 * would apply to the type instead of the function. */
#define CTK_NOINLINE __attribute__((noinline))
#define CTK_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

#define CTK_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define CTK_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#define CTK_COUNT(array) (sizeof(array) / sizeof *(array))
/* These three evaluate their arguments more than once. */
#define CTK_MIN(a, b) ((a) < (b) ? (a) : (b))
#define CTK_MAX(a, b) ((a) > (b) ? (a) : (b))
/* Returns -1, 0 or 1, as a qsort comparator does. */
#define CTK_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* The number of accessible bytes after a buffer that is read or written a word or a vector at a
 * time. */
#define CTK_BUFFER_PADDING 64

#endif
