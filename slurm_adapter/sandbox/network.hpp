#pragma once

namespace stint::sandbox {

// The first of `count` consecutive ports that nothing holds on 127.0.0.1.
int find_free_ports(int count);

// Whether Slurm, left to itself, would find this machine at 127.0.0.1.
bool host_name_is_loopback();

}  // namespace stint::sandbox
