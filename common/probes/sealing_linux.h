#ifndef CORECAST_COMMON_PROBES_SEALING_LINUX_H_
#define CORECAST_COMMON_PROBES_SEALING_LINUX_H_

namespace corecast::probe {

// Readies a memfd that its maker has mapped for whoever listens, which may be any user. Its size is
// fixed, so that the service can read without risk of SIGBUS. Returns a descriptor that gives no
// way to write: `fd` itself, or before Linux 5.1 a second one. Negative if there can be none.
int SealForSharing(int fd);

}  // namespace corecast::probe

#endif  // CORECAST_COMMON_PROBES_SEALING_LINUX_H_
