#include "http/tls.h"

#include <array>

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "base/text.h"
#include "http/errors.h"
#include "http/writer.h"

namespace dsec::http {
namespace {

constexpr size_t most_sealed_at_once = 256 * KiB;
constexpr size_t handshake_piece_bytes = 4 * KiB;

std::string last_reason() {
  const unsigned long code = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(code)) return std::system_category().message(ERR_GET_REASON(code));
  const char* reason = ERR_reason_error_string(code);
  return reason != nullptr ? reason : "an unknown error";
}

Failure unusable(const std::string& path) {
  return invalid_request(concat("cannot use ", quote(path), " for TLS: ", last_reason()));
}

// OpenSSL reads from and writes to memory, and this carries the bytes. Only `write` sends, so a
// read never waits behind one.
class TlsStream final : public Duplex {
 public:
  TlsStream(SSL_CTX* context, std::unique_ptr<Socket> socket)
      : socket_(std::move(socket)), session_(SSL_new(context), SSL_free) {
    SSL_set_bio(session(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  }

  SSL* session() const { return session_.get(); }

  Task<Result<>> shake_hands(Deadline deadline) {
    socket_->close_at(deadline);
    std::string room(handshake_piece_bytes, '\0');
    for (bool is_first = true;;) {
      ERR_clear_error();
      const int outcome = SSL_get_error(session(), SSL_do_handshake(session()));
      Result<> step;
      if (outcome != SSL_ERROR_NONE && outcome != SSL_ERROR_WANT_READ) step = failure();
      // After a failure too, since that tells the peer why.
      const Result<> sent = co_await flush();
      DSEC_CO_TRY(step);
      DSEC_CO_TRY(sent);
      if (outcome == SSL_ERROR_NONE) break;
      DSEC_CO_ASSIGN(const size_t count, co_await socket_->read(room));
      if (count == 0) co_return platform_fault("TLS: the peer closed during the handshake");
      BIO_write(SSL_get_rbio(session()), room.data(), static_cast<int>(count));
      // A record begins with a small number, and a request with a capital.
      if (std::exchange(is_first, false) && SSL_is_server(session()) == 1 && room[0] >= 'A' &&
          room[0] <= 'Z')
        co_return co_await refuse_plain_http(room);
    }
    if (Clock::now() >= deadline) co_return system_failure("TLS", ETIMEDOUT);
    socket_->close_at(never);
    co_return Result<>();
  }

  // The caller's buffer holds the sealed bytes too, so an idle connection has none.
  Task<Result<size_t>> read(std::span<char> buffer) override {
    buffer = buffer.first(std::min(buffer.size(), most_sealed_at_once));
    for (;;) {
      size_t filled = 0;
      size_t count = 0;
      ERR_clear_error();
      while (filled < buffer.size() &&
             SSL_read_ex(session(), &buffer[filled], buffer.size() - filled, &count) == 1)
        filled += count;
      if (filled > 0 || buffer.empty()) co_return filled;
      const int outcome = SSL_get_error(session(), 0);
      if (outcome == SSL_ERROR_ZERO_RETURN) co_return 0;
      if (outcome != SSL_ERROR_WANT_READ) co_return failure();
      if (BIO_ctrl_pending(SSL_get_wbio(session())) > handshake_piece_bytes)
        co_return platform_fault("TLS: the peer asks for too many handshakes");
      DSEC_CO_ASSIGN(count, co_await socket_->read(buffer));
      if (count == 0) co_return 0;
      BIO_write(SSL_get_rbio(session()), buffer.data(), static_cast<int>(count));
    }
  }

  Task<Result<>> write(std::string_view bytes) override {
    while (!bytes.empty()) {
      size_t count = 0;
      ERR_clear_error();
      if (SSL_write_ex(session(), bytes.data(), std::min(bytes.size(), most_sealed_at_once),
                       &count) != 1)
        co_return failure();
      bytes.remove_prefix(count);
      DSEC_CO_TRY(co_await flush());
    }
    co_return Result<>();
  }

  Task<Result<>> finish_writing() override {
    // Before 1.3 this would end the other direction too.
    if (SSL_version(session()) >= TLS1_3_VERSION) SSL_shutdown(session());
    DSEC_CO_TRY(co_await flush());
    co_return co_await socket_->finish_writing();
  }

  void close() override { socket_->close(); }

 private:
  Task<Result<>> refuse_plain_http(std::span<char> room) {
    const Failure refusal = invalid_request("this port speaks TLS: call it with https://");
    const Response response = error_response(refusal.error());
    MessageWriter writer(*socket_);
    const Framing framing = {.size = response.body.size()};
    writer.begin(response, framing, /*last_on_connection=*/true);
    DSEC_CO_TRY(co_await writer.send(response.body));
    DSEC_CO_TRY(co_await socket_->finish_writing());
    // To close with input unread would destroy the reply.
    for (Result<size_t> count = 1; count.value_or(0) > 0;) count = co_await socket_->read(room);
    co_return refusal;
  }

  Task<Result<>> flush() {
    BIO* const outgoing = SSL_get_wbio(session());
    std::string sealed(BIO_ctrl_pending(outgoing), '\0');
    if (sealed.empty()) co_return Result<>();
    BIO_read(outgoing, sealed.data(), static_cast<int>(sealed.size()));
    co_return co_await socket_->write(sealed);
  }

  Failure failure() const {
    std::string reason = last_reason();
    if (const long verdict = SSL_get_verify_result(session()); verdict != X509_V_OK)
      reason += concat(": ", X509_verify_cert_error_string(verdict));
    return platform_fault("TLS: " + reason);
  }

  std::unique_ptr<Socket> socket_;
  std::unique_ptr<SSL, void (*)(SSL*)> session_;
};

}  // namespace

Tls::Files Tls::Files::in(const std::string& dir) {
  return {dir + "/ca.crt", dir + "/tls.crt", dir + "/tls.key"};
}

Result<std::shared_ptr<Tls>> Tls::load(const Files& files) {
  auto tls = std::make_shared<Tls>();
  tls->context_ = {SSL_CTX_new(TLS_method()), SSL_CTX_free};
  SSL_CTX* const context = tls->context_.get();
  if (context == nullptr) return platform_fault("TLS: " + last_reason());
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  // The peer has the authority already, and OpenSSL 3.0 is slow to parse a certificate.
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
  // A ticket would make a quiet connection look like one with something to read.
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  if (files.certificate.empty()) return tls;
  if (SSL_CTX_use_certificate_chain_file(context, files.certificate.c_str()) != 1)
    return unusable(files.certificate);
  if (SSL_CTX_use_PrivateKey_file(context, files.key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context) != 1)
    return unusable(files.key);
  return tls;
}

Result<std::shared_ptr<const Tls>> Tls::for_serving(const Files& files,
                                                    const std::string& client_name) {
  DSEC_ASSIGN(std::shared_ptr<Tls> tls, load(files));
  if (client_name.empty()) return tls;
  SSL_CTX* const context = tls->context_.get();
  if (SSL_CTX_load_verify_file(context, files.authority.c_str()) != 1)
    return unusable(files.authority);
  X509_VERIFY_PARAM_set1_host(SSL_CTX_get0_param(context), client_name.data(), client_name.size());
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  return tls;
}

Result<std::shared_ptr<const Tls>> Tls::for_serving_any_key(const Files& files) {
  DSEC_ASSIGN(std::shared_ptr<Tls> tls, load(files));
  tls->takes_any_key_ = true;
  SSL_CTX_set_verify(tls->context_.get(), SSL_VERIFY_PEER,
                     [](int /*is_verified*/, X509_STORE_CTX* /*chain*/) { return 1; });
  return tls;
}

std::string Tls::key_digest_of(const X509& certificate) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  X509_pubkey_digest(&certificate, EVP_sha256(), digest.data(), &size);
  return to_hex({reinterpret_cast<const char*>(digest.data()), size});
}

ClientKey Tls::client_key_of(const Duplex& accepted) const {
  if (!takes_any_key_) return {};
  const X509* const shown =
      SSL_get0_peer_certificate(dynamic_cast<const TlsStream&>(accepted).session());
  if (shown == nullptr) return {};
  ClientKey key = {.digest = key_digest_of(*shown)};
  // The digest leaves out the kind of key, so the same bytes must not pass for a weaker one.
  std::array<char, 32> curve{};
  const EVP_PKEY* const public_key = X509_get0_pubkey(shown);
  if (public_key == nullptr ||
      EVP_PKEY_get_group_name(public_key, curve.data(), curve.size(), nullptr) != 1 ||
      std::string_view(curve.data()) != SN_X9_62_prime256v1)
    return key;
  const std::unique_ptr<GENERAL_NAMES, void (*)(GENERAL_NAMES*)> names(
      static_cast<GENERAL_NAMES*>(X509_get_ext_d2i(shown, NID_subject_alt_name, nullptr, nullptr)),
      GENERAL_NAMES_free);
  if (sk_GENERAL_NAME_num(names.get()) != 1) return key;
  int type = 0;
  const auto* const uri = static_cast<const ASN1_STRING*>(
      GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(names.get(), 0), &type));
  if (type == GEN_URI)
    key.claim.assign(reinterpret_cast<const char*>(ASN1_STRING_get0_data(uri)),
                     ASN1_STRING_length(uri));
  return key;
}

Result<std::shared_ptr<const Tls>> Tls::for_calling(const Files& files) {
  DSEC_ASSIGN(std::shared_ptr<Tls> tls, load(files));
  SSL_CTX* const context = tls->context_.get();
  if ((files.authority.empty() ? SSL_CTX_set_default_verify_paths(context)
                               : SSL_CTX_load_verify_file(context, files.authority.c_str())) != 1)
    return unusable(files.authority);
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  return tls;
}

Task<Result<std::unique_ptr<Duplex>>> Tls::accept(std::unique_ptr<Socket> socket,
                                                  Deadline deadline) const {
  auto stream = std::make_unique<TlsStream>(context_.get(), std::move(socket));
  SSL_set_accept_state(stream->session());
  DSEC_CO_TRY(co_await stream->shake_hands(deadline));
  co_return stream;
}

Task<Result<std::unique_ptr<Duplex>>> Tls::connect(std::unique_ptr<Socket> socket, std::string name,
                                                   Deadline deadline) const {
  auto stream = std::make_unique<TlsStream>(context_.get(), std::move(socket));
  SSL* const session = stream->session();
  SSL_set_connect_state(session);
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), name.c_str()) != 1 &&
      (SSL_set1_host(session, name.c_str()) != 1 ||
       SSL_set_tlsext_host_name(session, name.data()) != 1))
    co_return invalid_request(concat(quote(name), " cannot be a certificate's name"));
  DSEC_CO_TRY(co_await stream->shake_hands(deadline));
  co_return stream;
}

}  // namespace dsec::http
