#include "engine/web/site.hpp"

#include <fmt/ranges.h>
#include <openssl/crypto.h>
#include <unistd.h>
#include <uriparser/Uri.h>

#include <memory>

#include "engine/web/metrics.hpp"
#include "engine/web/page.hpp"

namespace stint::web {
namespace {

std::string secret() {
  std::array<unsigned char, 16> bytes{};
  if (::getentropy(bytes.data(), bytes.size()) != 0) throw Failure("this machine gives no random numbers for a token.");
  return fmt::format("{:02x}", fmt::join(bytes, ""));
}

bool is_same_secret(std::string_view a, std::string_view b) {
  return a.size() == b.size() && CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

// Another name would be a site that has pointed its own at this machine. The port is free, since `ssh -L` changes it.
bool is_loopback_name(std::string_view host) {
  if (const auto colon = host.rfind(':'); colon != std::string_view::npos && is_digits(host.substr(colon + 1)))
    host = host.substr(0, colon);
  return host == "127.0.0.1" || host == "[::1]" || lower(host) == "localhost";
}

std::string parameter(const Request& request, const std::string& name) {
  const auto mark = request.target.find('?');
  const auto query = mark == std::string::npos ? "" : request.target.substr(mark + 1);
  UriQueryListA* first = nullptr;
  uriDissectQueryMallocExA(&first, nullptr, query.data(), query.data() + query.size(), URI_FALSE, URI_BR_DONT_TOUCH);
  const std::unique_ptr<UriQueryListA, void (*)(UriQueryListA*)> pairs(first, uriFreeQueryListA);
  for (const auto* pair = first; pair != nullptr; pair = pair->next) {
    if (pair->key == name && pair->value != nullptr) return pair->value;
  }
  return {};
}

std::string bearer_token(const Request& request) {
  const auto parts = words(request.authorization);
  return parts.size() == 2 && lower(parts[0]) == "bearer" ? parts[1] : "";
}

Response refusal(unsigned status, const std::string& text) {
  return {status, "text/plain; charset=utf-8", text + '\n'};
}
Response json_response(const Json& json) { return {200, "application/json", dump_line(json)}; }

}  // namespace

Site::Site(Campaign& campaign) : token(secret()), view_(campaign) { view_.update(); }

Response Site::answer(const Request& request) {
  Response response;
  try {
    response = route(request);
  } catch (const std::exception& error) {
    response = refusal(503, error.what());
  }
  response.headers.insert(response.headers.end(), {{"Cache-Control", "no-store"},
                                                   {"Referrer-Policy", "no-referrer"},
                                                   {"X-Content-Type-Options", "nosniff"},
                                                   {"X-Frame-Options", "DENY"}});
  return response;
}

Response Site::route(const Request& request) {
  if (!is_loopback_name(request.host)) return refusal(403, "Open this page as 127.0.0.1 or localhost.");
  if (!is_same_secret(parameter(request, "token"), token) && !is_same_secret(bearer_token(request), token)) {
    auto response = refusal(401, "The token is missing or wrong. Use the address that `stint ui` has printed.");
    response.headers = {{"WWW-Authenticate", "Bearer"}};
    return response;
  }
  if (request.method != "GET" && request.method != "HEAD") {
    auto response = refusal(405, "This page changes nothing. Use GET.");
    response.headers = {{"Allow", "GET, HEAD"}};
    return response;
  }
  const auto path = request.target.substr(0, request.target.find('?'));
  if (path == "/") return {200, "text/html; charset=utf-8", page_html(secret(), "null")};
  if (path != "/api/view" && path != "/api/job" && path != "/metrics")
    return refusal(404, "The routes are /, /api/view, /api/job and /metrics.");
  view_.update();
  if (path == "/api/view") return json_response(view_.changes(parse_integer(parameter(request, "since")).value_or(0)));
  if (path == "/metrics")
    return {200, "text/plain; version=0.0.4; charset=utf-8", metrics_text(view_.status(), view_.stats())};
  try {
    constexpr int kLogLines = 200;
    return json_response(view_.job(parameter(request, "name"), kLogLines));
  } catch (const UserError& error) {
    return refusal(404, error.what());
  }
}

std::string report_html(Campaign& campaign) {
  constexpr std::size_t kMostDetailed = 500;
  constexpr int kLogLines = 40;
  View view(campaign);
  view.update();
  Json data{{"details", Json::object()}};
  data["view"] = view.changes(0);
  for (const auto& name : view.notable_jobs(kMostDetailed)) data["details"][name] = view.job(name, kLogLines);
  return page_html(secret(), dump_line(data));
}

}  // namespace stint::web
