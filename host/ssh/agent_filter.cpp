#include "host/ssh/agent_filter.hpp"

#include <arpa/inet.h>
#include <fcntl.h>
#include <openssl/evp.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstring>

#include "host/files.hpp"

namespace stint::ssh {
namespace {

// A message is a length and so many bytes. A list of keys has this type, a count, and a key and a comment for each.
constexpr char kKeyList = 12;
constexpr std::size_t kNumberSize = 4;
constexpr std::size_t kLongestMessage = std::size_t{256} * 1024;

std::string wire_number(std::size_t number) {
  const auto ordered = htonl(static_cast<std::uint32_t>(number));
  std::string bytes(kNumberSize, '\0');
  std::memcpy(bytes.data(), &ordered, kNumberSize);
  return bytes;
}

std::size_t number_at(std::string_view bytes) {
  std::uint32_t ordered = 0;
  std::memcpy(&ordered, bytes.data(), std::min(bytes.size(), kNumberSize));
  return ntohl(ordered);
}

// With its length in front.
std::string_view take_field(std::string_view& rest) {
  const auto field = rest.substr(0, kNumberSize + number_at(rest));
  rest.remove_prefix(field.size());
  return field;
}

// Empty if there is none.
std::string receive_message(const host::Descriptor& socket) {
  const auto receive = [&](std::size_t size) {
    std::string bytes(size, '\0');
    return ::recv(socket.get(), bytes.data(), size, MSG_WAITALL) == std::ssize(bytes) ? bytes : "";
  };
  const auto size = number_at(receive(kNumberSize));
  return size > 0 && size <= kLongestMessage ? receive(size) : "";
}

bool send_message(const host::Descriptor& socket, const std::string& message) {
  const auto bytes = wire_number(message.size()) + message;
  return !message.empty() && ::send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes);
}

std::string base64_of(std::string_view bytes) {
  const std::vector<unsigned char> plain(bytes.begin(), bytes.end());
  std::vector<unsigned char> encoded(bytes.size() * 2 + 4);
  const int size = EVP_EncodeBlock(encoded.data(), plain.data(), static_cast<int>(plain.size()));
  return {encoded.begin(), encoded.begin() + size};
}

}  // namespace

AgentFilter::AgentFilter(const Settings& settings, Time patience)
    : keeps_others_(!settings.only_identities), agent_(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  const auto add = [&](const std::string& file) {
    const auto fields = words(host::read_file(file).value_or(""));
    if (fields.size() > 1) configured_.insert(fields[1]);
    return fields.size() > 1;
  };
  for (const auto& file : settings.certificates) add(file);
  for (const auto& file : settings.identities) {
    add(file + "-cert.pub");
    // Without its public half, any of the agent's keys may be this one.
    if (!add(file.ends_with(".pub") ? file : file + ".pub") && host::stamp_of(file)) keeps_others_ = true;
  }
  sockaddr_un address{.sun_family = AF_UNIX};
  settings.agent.copy(static_cast<char*>(address.sun_path), sizeof address.sun_path - 1);
  const timeval longest{.tv_sec = patience / kSecond};
  ::setsockopt(agent_.get(), SOL_SOCKET, SO_RCVTIMEO, &longest, sizeof longest);
  // If this fails, so does the first request, and the agent has no keys.
  std::ignore = ::connect(agent_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address);
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    host::throw_errno("make a socket for", settings.agent);
  inner_ = host::Descriptor(ends[0]);
  outer_ = host::Descriptor(ends[1]);
  thread_ = std::thread([this] { relay(); });
}

AgentFilter::~AgentFilter() {
  ::shutdown(outer_.get(), SHUT_RDWR);
  thread_.join();
}

int AgentFilter::lend_socket() const { return ::fcntl(outer_.get(), F_DUPFD_CLOEXEC, 0); }

void AgentFilter::relay() {
  while (send_message(agent_, receive_message(inner_))) {
    const auto answer = receive_message(agent_);
    if (!send_message(inner_, answer.size() > kNumberSize && answer[0] == kKeyList ? sorted(answer) : answer)) break;
  }
  ::shutdown(inner_.get(), SHUT_RDWR);
}

std::string AgentFilter::sorted(std::string_view key_list) const {
  std::string configured;
  std::string others;
  std::size_t count = 0;
  for (auto rest = key_list.substr(1 + kNumberSize); rest.size() > kNumberSize;) {
    const auto key = take_field(rest);
    const auto comment = take_field(rest);
    const bool is_configured = configured_.contains(base64_of(key.substr(kNumberSize)));
    if (!is_configured && !keeps_others_) continue;
    (is_configured ? configured : others).append(key).append(comment);
    ++count;
  }
  return kKeyList + wire_number(count) + configured + others;
}

}  // namespace stint::ssh
