// What the files of the SDK share.
#ifndef APPORTION_INTERNAL_H
#define APPORTION_INTERNAL_H

#include "apportion.h"

// Zeroed memory for the bindings to free. They free no empty list, so that takes no memory.
void *apportion_allocate(size_t count, size_t size);
// Text that came from the host, which has a NUL after it.
const char *apportion_text(bindings_string_t string);
// Names the present extent of scratch memory.
void *apportion_scratch_mark(void);
// Frees the scratch memory that is newer than the mark; with NULL, all of it.
void apportion_scratch_free(const void *mark);
// Takes what is newer than the mark out of scratch memory, and frees what the last call took.
void apportion_scratch_set_aside(const void *mark);
// Makes all scratch memory so far permanent.
void apportion_scratch_keep(void);

#endif
