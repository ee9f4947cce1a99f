/* What a check of a page finds. */
#pragma once

#define PAGE_BYTES 4096

/*
 * A page's entry is its physical address with these bits. For a page that must not be read, it is
 * the enum window_end that says why.
 */
#define PAGE_READABLE (1 << 8)
#define PAGE_WRITABLE (PAGE_READABLE << 1)
#define PAGE_EXECUTABLE (PAGE_READABLE << 2)
