#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace stint::transfer {

// A SHA-256, at a third of the memory that its text takes.
using Digest = std::array<unsigned char, 32>;

std::string to_hex(const Digest& digest);
std::optional<Digest> parse_digest(std::string_view hex);
Digest digest_of(std::string_view text);

class Hasher {
 public:
  Hasher();
  void add(std::string_view data);
  Digest finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

}  // namespace stint::transfer
