#pragma once

#include <functional>
#include <string>
#include <vector>

// HTTP on the loopback address. It keeps Beast, which is slow to compile, to one file.
namespace stint::web {

struct Request {
  std::string method;
  std::string target;
  std::string host;
  std::string authorization;
};

struct Response {
  unsigned status = 200;
  std::string type;
  std::string body;
  std::vector<std::pair<std::string, std::string>> headers;
};

using Handler = std::function<Response(const Request&)>;

// Serves until SIGINT or SIGTERM. Port 0 takes any free one. Each answer is made whole before any of it is
// sent, so a slow client keeps nobody waiting.
void serve(int port, const std::function<void(int port)>& on_listening, const Handler& handler);

}  // namespace stint::web
