/*
 * The BPF program that takes samples, and the kind of event that runs it: the choice of a
 * source is made here.
 */
#pragma once

#include "source/live/events.h"
#include "source/source.h"

/* The maps of bpf/sample.h and bpf/piece.h. They outlive any one program, so that a tap survives a
 * reload. */
struct shared_maps {
	int rings_fd;
	int lost_fd;
	int room_fd;
	size_t n_rings;
	const volatile uint64_t *n_lost; /* By channel. */
	int64_t *stack_room;		 /* By ring. */
};

/* Logs why if it fails. As the first use of BPF, it also says if this machine cannot run perfd. */
int shared_maps_init(struct shared_maps *maps, size_t n_cpus);
void shared_maps_deinit(struct shared_maps *maps);

struct program;

/* Logs why if it fails. Under `auto`, a @hardware_fault rules the hardware out for that reason. */
int program_new(const struct source_settings *settings, const struct shared_maps *maps,
		const char *hardware_fault, struct program **ret);
void program_free(struct program *program);
DEFINE_CLEANUP(struct program *, program_free)

enum source_kind program_kind(const struct program *program);
const char *program_reason(const struct program *program);

/* A first estimate of the CPU time that one count of the event stands for. */
double program_ns_per_unit(const struct program *program);

/* Adds disabled events that run @program for @target. A thread's are inherited by its children. */
int program_attach(const struct program *program, struct event_target target, uint64_t period,
		   unsigned int tag, struct event_set *set);

/* This machine's, as uname(2) spells it. */
const char *native_architecture(void);

/* What to do about a failure to open an event or to load a program, or else "". */
const char *remedy_for(int error);
