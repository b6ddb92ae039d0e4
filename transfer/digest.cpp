#include "transfer/digest.hpp"

#include <openssl/evp.h>

#include "base/error.hpp"

namespace stint::transfer {
namespace {

constexpr std::string_view kHexDigits = "0123456789abcdef";

void require(int result) {
  if (result != 1) throw Failure("OpenSSL cannot compute SHA-256 here.");
}

// Fetched once, and without the configuration of whichever machine the static runner has been copied to.
const EVP_MD* sha256() {
  static const EVP_MD* const kind = [] {
    require(OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, nullptr));
    return EVP_MD_fetch(nullptr, "SHA256", nullptr);
  }();
  return kind;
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

Hasher::Hasher() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  require(EVP_DigestInit_ex(context_.get(), sha256(), nullptr));
}

void Hasher::add(std::string_view data) { require(EVP_DigestUpdate(context_.get(), data.data(), data.size())); }

Digest Hasher::finish() {
  Digest digest{};
  require(EVP_DigestFinal_ex(context_.get(), digest.data(), nullptr));
  return digest;
}

}  // namespace stint::transfer
