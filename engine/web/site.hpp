#pragma once

#include "engine/web/server.hpp"
#include "engine/web/view.hpp"

namespace stint::web {

// The routes of `stint ui`, and who may use them.
class Site {
 public:
  explicit Site(Campaign& campaign);

  Response answer(const Request& request);

  const std::string token;

 private:
  Response route(const Request& request);

  View view_;
};

// The page with its data in it, as one file that needs no server.
std::string report_html(Campaign& campaign);

}  // namespace stint::web
