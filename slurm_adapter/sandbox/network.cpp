#include "slurm_adapter/sandbox/network.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <memory>
#include <random>

#include "base/error.hpp"
#include "host/descriptor.hpp"
#include "host/machine.hpp"

namespace stint::sandbox {
namespace {

bool is_free(int port) {
  const host::Descriptor probe(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in address{
      .sin_family = AF_INET, .sin_port = htons(static_cast<std::uint16_t>(port)), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  return ::bind(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

}  // namespace

int find_free_ports(int count) {
  // Below the ports that Linux hands to outgoing connections, and at random, so that two sandboxes can start at once.
  constexpr int kLowest = 10000;
  constexpr int kHighest = 32000;
  std::random_device random;
  for (int tries = 0; tries < 100; ++tries) {
    const int first = std::uniform_int_distribution(kLowest, kHighest - count)(random);
    int free = 0;
    while (free < count && is_free(first + free)) ++free;
    if (free == count) return first;
  }
  throw Failure("found no {} free ports in a row on 127.0.0.1. Check that the loopback interface is up.", count);
}

bool host_name_is_loopback() {
  const addrinfo hints{.ai_flags = AI_ADDRCONFIG, .ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (::getaddrinfo(host::host_name().c_str(), nullptr, &hints, &found) != 0) return false;
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, ::freeaddrinfo);
  return reinterpret_cast<const sockaddr_in*>(found->ai_addr)->sin_addr.s_addr == htonl(INADDR_LOOPBACK);
}

}  // namespace stint::sandbox
