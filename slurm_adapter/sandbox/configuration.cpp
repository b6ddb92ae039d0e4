#include "slurm_adapter/sandbox/configuration.hpp"

#include <fmt/core.h>

namespace stint::sandbox {

std::string slurm_conf(const Site& site) {
  auto text =
      fmt::format(R"(ClusterName=sandbox
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={port}
SrunPortRange={low}-{high}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
AuthInfo=socket={dir}/run/munge.sock
StateSaveLocation={dir}/state
SlurmctldPidFile={dir}/run/slurmctld.pid
SlurmctldLogFile={dir}/log/slurmctld.log
SlurmdPidFile={dir}/run/%n.pid
SlurmdLogFile={dir}/log/%n.log
SlurmdSpoolDir={dir}/spool/%n
# PMIx fails across nodes that share this folder.
TmpFS={dir}/tmp/%n
PlugStackConfig={dir}/plugstack.conf
TaskProlog={dir}/task-prolog
MailProg=/bin/true
MpiDefault={mpi}
# Neither of these needs root.
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
# The nodes claim more cores than the machine may have.
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
ReturnToService=2
)",
                  fmt::arg("mpi", site.has_pmix ? "pmix" : "none"), fmt::arg("host", site.host),
                  fmt::arg("user", site.user), fmt::arg("dir", site.folder.string()), fmt::arg("port", site.first_port),
                  fmt::arg("low", site.first_port + 10), fmt::arg("high", site.first_port + kPortCount - 1));
  int port = site.first_port;
  for (const auto node : kNodes) {
    text += fmt::format("NodeName={0} NodeHostname={0} NodeAddr=127.0.0.1 Port={1} CPUs={2} RealMemory=16000\n", node,
                        ++port, node.starts_with("dtn") ? 2 : 8);
  }
  text += "PartitionName=compute Nodes=n[1-4] Default=YES MaxTime=2-0\n";
  text += "PartitionName=dtn Nodes=dtn1 MaxTime=1-0\n";
  return text + join(site.settings, "\n") + '\n';
}

// A later slurmd sets cgroups up even if nothing uses them, which needs root and systemd. The plug-in for version 1
// does nothing until it is used.
std::string cgroup_conf(const Site& site, std::string_view version) {
  if (contains(join(site.settings, " "), "/cgroup"))
    return "IgnoreSystemd=yes\nConstrainRAMSpace=yes\nConstrainSwapSpace=yes\n";
  const auto said = words(version);
  return said.size() > 1 && said[1] >= "24.05" ? "CgroupPlugin=disabled\n" : "CgroupPlugin=cgroup/v1\n";
}

std::string task_prolog(const Site& site) {
  // Open MPI goes through libfabric, since its own TCP transport passes over loopback and listens on every address.
  // It gets no port range: ranks that search one at the same moment can pick the same port.
  std::string text = R"(#!/bin/sh
echo export OMPI_MCA_pml=cm
echo export OMPI_MCA_mtl=ofi
echo 'export OMPI_MCA_mtl_ofi_provider_include=tcp;ofi_rxm'
echo export OMPI_MCA_btl=self
echo export OMPI_MCA_mpi_yield_when_idle=1
echo export FI_PROVIDER=tcp,ofi_rxm
echo export FI_TCP_IFACE=lo
)";
  if (!site.preload.empty())
    text += fmt::format("echo \"export LD_PRELOAD=${{LD_PRELOAD:+$LD_PRELOAD:}}{}\"\n", site.preload);
  return text;
}

}  // namespace stint::sandbox
