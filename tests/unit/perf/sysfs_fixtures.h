// PMUs, as Linux describes them in sysfs.
#ifndef CORECAST_TESTS_UNIT_PERF_SYSFS_FIXTURES_H_
#define CORECAST_TESTS_UNIT_PERF_SYSFS_FIXTURES_H_

#include <map>
#include <string>
#include <vector>

#include "tests/unit/fixture_tree.h"

namespace corecast {

inline void WritePmu(const FixtureTree& tree, const std::string& name,
                     const std::map<std::string, std::string>& files) {
  const std::string folder = "sys/bus/event_source/devices/" + name + "/";
  for (const auto& [file, contents] : files) tree.Write(folder + file, contents + "\n");
}

inline void WriteIntelCore(const FixtureTree& tree, const std::string& name = "cpu", int type = 4) {
  WritePmu(tree, name,
           {{"type", std::to_string(type)},
            {"format/event", "config:0-7"},
            {"format/umask", "config:8-15"},
            {"format/edge", "config:18"},
            {"format/any", "config:21"},
            {"format/inv", "config:23"},
            {"format/cmask", "config:24-31"},
            {"format/ldlat", "config1:0-15"},
            {"format/offcore_rsp", "config1:0-63"},
            {"events/cache-misses", "event=0x2e,umask=0x41"}});
}

inline void WriteAmdCore(const FixtureTree& tree) {
  WritePmu(tree, "cpu",
           {{"type", "4"},
            {"format/event", "config:0-7,32-35"},
            {"format/umask", "config:8-15"},
            {"format/edge", "config:18"},
            {"format/inv", "config:23"},
            {"format/cmask", "config:24-31"},
            {"events/branch-misses", "event=0xc3"}});
}

// A PMUv3 lists the common events that its cores implement.
inline void WriteArmCore(const FixtureTree& tree, const std::string& name, int type,
                         const std::string& cpus) {
  WritePmu(tree, name,
           {{"type", std::to_string(type)},
            {"cpus", cpus},
            {"format/event", "config:0-15"},
            {"format/long", "config1:0"},
            {"events/l1d_cache_refill", "event=0x0003"},
            {"events/inst_retired", "event=0x0008"},
            {"events/br_mis_pred", "event=0x0010"},
            {"events/cpu_cycles", "event=0x0011"}});
}

// Each CPU is a core of Arm's own design, with this part number.
inline void WriteArmCpuInfo(const FixtureTree& tree, const std::vector<std::string>& parts) {
  std::string text;
  for (size_t cpu = 0; cpu < parts.size(); ++cpu) {
    text += "processor\t: " + std::to_string(cpu) +
            "\nBogoMIPS\t: 50.00\nCPU implementer\t: 0x41\nCPU architecture: 8\n"
            "CPU variant\t: 0x3\nCPU part\t: " +
            parts[cpu] + "\nCPU revision\t: 1\n\n";
  }
  tree.Write("proc/cpuinfo", text);
}

inline void WriteMemoryController(const FixtureTree& tree, const std::string& cpumask) {
  WritePmu(tree, "uncore_imc_0",
           {{"type", "13"},
            {"cpumask", cpumask},
            {"format/event", "config:0-7"},
            {"format/umask", "config:8-15"},
            {"events/cas_count_read", "event=0x04,umask=0x03"},
            {"events/cas_count_read.scale", "6.103515625e-5"},
            {"events/cas_count_read.unit", "MiB"}});
}

}  // namespace corecast

#endif  // CORECAST_TESTS_UNIT_PERF_SYSFS_FIXTURES_H_
