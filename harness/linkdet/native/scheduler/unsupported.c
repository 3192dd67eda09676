/* The scheduler works only on x86-64. Elsewhere a schedule is refused, and the hooks do nothing. */
#include "scheduler.h"

#ifndef __x86_64__
#pragma GCC diagnostic ignored "-Wunused-parameter"

void read_schedule(void) {
  if (getenv("LINKDET_SCHEDULE")) exit(CANNOT_TRACE);
}
void finish_trace(void) {}
int trap_scheduled_calls(void) { return 0; }
void start_scheduler(void) {}
pid_t wait_and_watch(int *status) { return *status = -1; }
int scheduler_takes(struct task *task, int status) { return 0; }
int scheduler_takes_call(struct task *task) { return 0; }
int stops_at_calls(pid_t id) { return 0; }
void scheduler_sees_parallel(pid_t id) {}
void scheduler_loses(pid_t id, int status) {}
int scatters(void) { return 0; }
uint64_t scattered_address(void) { return 0; }
void scatter_heap(void) {}
int make_random_file(pid_t thread, uint64_t path, struct fake_file *fake) { return 0; }
void resume_for_debugging(pid_t id, int how, int signal) {}
int as_filtered(struct task *task, int *status) { return 1; }
#endif
