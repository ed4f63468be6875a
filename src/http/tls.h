#pragma once

#include <memory>
#include <string>
#include <vector>

#include "async/stream.h"
#include "http/message.h"

struct ssl_ctx_st;
struct x509_st;

namespace dsec::http {

// One side's settings for TLS 1.2 and 1.3. Safe to share between threads.
class Tls {
 public:
  // Paths of PEM files.
  struct Files {
    std::string authority;  // empty: the system's
    std::string certificate;
    std::string key;

    // ca.crt, tls.crt and tls.key.
    static Files in(const std::string& dir);
  };

  // With a `client_name`, only a client whose certificate has that name is served.
  static Result<std::shared_ptr<const Tls>> for_serving(const Files& files,
                                                        const std::string& client_name = "");
  // It asks for a certificate and takes any, for the handler to judge.
  static Result<std::shared_ptr<const Tls>> for_serving_any_key(const Files& files);
  // It shows a certificate if there is one.
  static Result<std::shared_ptr<const Tls>> for_calling(const Files& files);

  // Each makes the handshake. The peer's closing of the socket is an end like any other, so what is
  // sent must have framing of its own.
  Task<Result<std::unique_ptr<Duplex>>> accept(std::unique_ptr<Socket> socket,
                                               Deadline deadline) const;
  Task<Result<std::unique_ptr<Duplex>>> connect(std::unique_ptr<Socket> socket, std::string name,
                                                Deadline deadline) const;

  // `accepted` is what `accept` gave.
  ClientKey client_key_of(const Duplex& accepted) const;
  static std::string key_digest_of(const x509_st& certificate);

 private:
  static Result<std::shared_ptr<Tls>> load(const Files& files);

  std::shared_ptr<ssl_ctx_st> context_;
  bool takes_any_key_ = false;
};

}  // namespace dsec::http
