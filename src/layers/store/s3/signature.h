#pragma once

#include <ctime>
#include <map>
#include <string>

#include "layers/store/s3/credentials.h"
#include "layers/web/client.h"

// AWS Signature Version 4.
namespace dsec::layers::s3 {

using Query = std::map<std::string, std::string>;

// In the one form that is both sent and signed.
std::string encode_query(const Query& query);

struct Signable {
  std::string method;
  std::string authority;
  std::string path;         // percent-encoded
  std::string query;        // from encode_query
  web::Headers headers;     // names in lower case
  std::string payload_hex;  // the body's SHA-256
};

// The headers to send: the request's own, and those that sign it.
web::Headers sign(const Signable& request, const Credentials& credentials, std::string_view region,
                  std::time_t now);

}  // namespace dsec::layers::s3
