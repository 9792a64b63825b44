// Memory that the author never has to free.
#include "internal.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct block {
    struct block *older;
    max_align_t bytes[];
} block;

static block *newest;
static block *aside;

static _Noreturn void out_of_memory(void) {
    (void)fputs("out of memory\n", stderr);
    abort();
}

void *apportion_allocate(size_t count, size_t size) {
    if (count == 0) {
        return NULL;
    }
    void *memory = calloc(count, size);
    if (memory == NULL) {
        out_of_memory();
    }
    return memory;
}

void *apportion_scratch(size_t bytes) {
    if (bytes > SIZE_MAX - sizeof(block)) {
        out_of_memory();
    }
    block *fresh = apportion_allocate(1, sizeof(block) + bytes);
    fresh->older = newest;
    newest = fresh;
    return fresh->bytes;
}

void *apportion_scratch_mark(void) {
    return newest;
}

static void free_down_to(block **list, const void *mark) {
    while (*list != mark) {
        block *older = (*list)->older;
        free(*list);
        *list = older;
    }
}

void apportion_scratch_free(const void *mark) {
    free_down_to(&newest, mark);
}

void apportion_scratch_set_aside(const void *mark) {
    free_down_to(&aside, NULL);
    while (newest != mark) {
        block *moved = newest;
        newest = moved->older;
        moved->older = aside;
        aside = moved;
    }
}

void apportion_scratch_keep(void) {
    newest = NULL;
}

// All that the host hands over is scratch memory, with room for a NUL. The bindings' own functions
// for freeing would miss a task's resources.
__attribute__((export_name("cabi_realloc"))) void *cabi_realloc(void *old, size_t old_bytes,
                                                                size_t align, size_t bytes) {
    (void)align;
    void *fresh = apportion_scratch(bytes + 1);
    return old_bytes == 0 ? fresh : memcpy(fresh, old, old_bytes < bytes ? old_bytes : bytes);
}

// The WASI adapter takes its stack and state on first use, and keeps them.
__attribute__((export_name("cabi_realloc_adapter"))) void *
cabi_realloc_adapter(void *old, size_t old_bytes, size_t align, size_t bytes) {
    (void)old_bytes, (void)align;
    void *fresh = realloc(old, bytes);
    if (fresh == NULL) {
        abort();
    }
    return fresh;
}

const char *apportion_text(bindings_string_t string) {
    return string.len > 0 ? (const char *)string.ptr : "";
}
