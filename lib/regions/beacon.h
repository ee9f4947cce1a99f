/*
 * How a program tells every perfd on the machine about its regions, with no file and no socket.
 *
 * The kernel reports each executable mapping to perf events, with its file's name, from whatever
 * namespace. A beacon is such a mapping: one page past the end of a memfd, so that nothing in it
 * can be read or run.
 *
 * - The beacon of the memory that holds the totals, "perfd-regions:ID", stays mapped. perfd opens
 *   the memory through /proc/PID/map_files.
 * - A program may end before perfd gets there. So in its first 10 s it also spells its merged image
 *   out in the names of brief beacons, "perfd-totals:ID:WORD:TEXT". WORD is the index of the
 *   64-bit word that TEXT starts at. TEXT is words, each followed by a comma, and runs of zero
 *   words, as their length followed by a "z".
 *
 * All numbers are hexadecimal. ID tells apart the images of one process.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define BEACON_PREFIX "perfd-"
#define BEACON_REGIONS BEACON_PREFIX "regions:"
#define BEACON_TOTALS BEACON_PREFIX "totals:"

/* memfd_create(2) takes names of up to 249 bytes. */
#define BEACON_NAME_SIZE 250
#define BEACON_MAX_ZEROS 32

/* A spelled-out image is cut at these limits, so that it cannot fill perfd's rings. */
#define BEACON_MAX_NAMES 256
#define BEACON_MAX_IMAGE_BYTES (512 << 10)
