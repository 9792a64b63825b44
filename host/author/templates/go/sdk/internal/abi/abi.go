// Package abi holds what crosses between the host and the policy.
//
// The host asks for memory before Go's runtime has started, and at times when the policy may not
// call out. A garbage collection would then read the clock, and trap. So this memory lies outside
// Go's heap: a block that each call fills from the start.
package abi

import (
	"runtime"
	"unsafe"
)

const firstBlockBytes = 64 << 10

var (
	block unsafe.Pointer
	// Offsets into the block. What lies below kept is never reused.
	kept, used, size uintptr
)

// Allocate gives memory that is good until after the next Release. It needs no pinning.
func Allocate(_ *runtime.Pinner, bytes, align uintptr) unsafe.Pointer {
	start := (used + align - 1) &^ (align - 1)
	if start+bytes >= size {
		// The old block is still in use. Doubling bounds what is lost by leaving it.
		size = max(2*size, 2*bytes, firstBlockBytes)
		if block = sbrk(size); block == nil {
			panic("out of memory")
		}
		kept, start = 0, 0
	}
	used = start + bytes
	return unsafe.Add(block, start)
}

// Keep makes all that was allocated so far permanent.
func Keep() { kept = used }

// Release lets all that was allocated since Keep be reused.
func Release() { used = kept }

// Unpin is called by the bindings while arguments are still in use, so it must not release them.
func Unpin() {}

//go:wasmexport cabi_realloc
func reallocate(old unsafe.Pointer, oldBytes, align, bytes uintptr) unsafe.Pointer {
	fresh := Allocate(nil, bytes, align)
	copy(unsafe.Slice((*byte)(fresh), bytes), unsafe.Slice((*byte)(old), oldBytes))
	return fresh
}

//go:linkname sbrk runtime.sbrk
func sbrk(bytes uintptr) unsafe.Pointer
