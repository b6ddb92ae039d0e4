#include "transfer/digest.hpp"

// These older calls use the same processor instructions as EVP, but read no configuration and load no provider. So
// stint-runner starts sooner, and links only the hash.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#include "support/error.hpp"

namespace stint::transfer {
namespace {

constexpr std::string_view kHexDigits = "0123456789abcdef";

void require(int result) {
  if (result != 1) throw Failure("OpenSSL cannot compute SHA-256 here.");
}

}  // namespace

std::string to_hex(const Digest& digest) {
  std::string hex;
  hex.reserve(2 * digest.size());
  for (const auto byte : digest) hex.append({kHexDigits[byte / 16], kHexDigits[byte % 16]});
  return hex;
}

std::optional<Digest> parse_digest(std::string_view hex) {
  Digest digest{};
  if (hex.size() != 2 * digest.size()) return std::nullopt;
  for (std::size_t i = 0; i < hex.size(); ++i) {
    const auto value = kHexDigits.find(hex[i]);
    if (value == std::string_view::npos) return std::nullopt;
    digest.at(i / 2) = static_cast<unsigned char>(std::size_t{16} * digest.at(i / 2) + value);
  }
  return digest;
}

Digest digest_of(std::string_view text) {
  Hasher hasher;
  hasher.add(text);
  return hasher.finish();
}

Hasher::Hasher() : context_(new SHA256_CTX, [](SHA256_CTX* context) { delete context; }) {
  require(SHA256_Init(context_.get()));
}

void Hasher::add(std::string_view data) { require(SHA256_Update(context_.get(), data.data(), data.size())); }

Digest Hasher::finish() {
  Digest digest{};
  require(SHA256_Final(digest.data(), context_.get()));
  return digest;
}

}  // namespace stint::transfer
