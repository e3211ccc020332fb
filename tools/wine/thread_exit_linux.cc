// Preloaded into Wine, so that a program ends with its own exit status.
//
// When a process exits, Wine 8 ends its other threads with a signal, whose handler calls
// pthread_exit. If a thread was ending already, as gRPC's are, glibc's version is cut short or
// entered twice, and now and then the process dies by SIGSEGV, or hangs until Wine kills it.
//
// This one takes no lock and unwinds nothing. The program's own code has finished by then, and Wine
// reads no thread's result. The thread's data in Unix libraries, such as malloc's cache, leaks.
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

extern "C" void pthread_exit(void* /*result*/) {
  for (;;) syscall(SYS_exit, 0);
}
