#pragma once

#include <curl/curl.h>

#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace dsec::layers::web {

// What one transfer at a time runs on. The multi handle keeps the open connection.
struct Connection {
  std::string origin;
  std::unique_ptr<CURLM, CURLMcode (*)(CURLM*)> multi{curl_multi_init(), curl_multi_cleanup};
  std::unique_ptr<CURL, void (*)(CURL*)> easy{curl_easy_init(), curl_easy_cleanup};
};

// libcurl's own shared pool is not safe between threads.
class ConnectionPool {
 public:
  ConnectionPool();

  std::unique_ptr<Connection> take(const std::string& origin);
  void give_back(std::unique_ptr<Connection> connection);

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<Connection>> idle_;  // the last used comes last
};

}  // namespace dsec::layers::web
