#include "layers/scripted_server.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <system_error>

#include "base/text.h"

namespace dsec::layers {
namespace {

bool receive_more(int socket, std::string& bytes) {
  std::array<char, 65536> block{};
  const ssize_t count = recv(socket, block.data(), block.size(), 0);
  if (count > 0) bytes.append(block.data(), count);
  return count > 0;
}

std::optional<ScriptedServer::Heard> receive_request(int socket) {
  std::string bytes;
  while (!bytes.contains("\r\n\r\n")) {
    if (!receive_more(socket, bytes)) return std::nullopt;
  }
  const size_t end = bytes.find("\r\n\r\n") + 4;
  ScriptedServer::Heard heard{bytes.substr(0, bytes.find(" HTTP/")), bytes.substr(0, end),
                              bytes.substr(end)};
  const size_t stated = heard.head.find("Content-Length:");
  const size_t size = stated == std::string::npos ? 0 : std::stoul(heard.head.substr(stated + 15));
  while (heard.body.size() < size) {
    if (!receive_more(socket, heard.body)) return std::nullopt;
  }
  return heard;
}

}  // namespace

ScriptedServer::Answer reply(int status, const std::string& body, const std::string& headers) {
  return {concat("HTTP/1.1 ", status, " Status\r\nContent-Length: ", body.size(), "\r\n", headers,
                 "\r\n", body)};
}

ScriptedServer::ScriptedServer(std::function<Answer(const Heard&)> script)
    : script_(std::move(script)), listener_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (bind(listener_.get(), generic, size) != 0 || listen(listener_.get(), 64) != 0 ||
      getsockname(listener_.get(), generic, &size) != 0) {
    throw std::system_error(errno, std::generic_category(), "listen");
  }
  port_ = ntohs(address.sin_port);
  acceptor_ = std::jthread([this] { accept_all(); });
}

ScriptedServer::ScriptedServer(std::vector<Answer> answers)
    : ScriptedServer([answers = std::move(answers), next = size_t{0}](const Heard&) mutable {
        return answers[std::min(next++, answers.size() - 1)];
      }) {}

ScriptedServer::~ScriptedServer() { shutdown(listener_.get(), SHUT_RDWR); }

std::string ScriptedServer::url() const { return concat("http://127.0.0.1:", port_); }

std::vector<ScriptedServer::Heard> ScriptedServer::heard() {
  const std::scoped_lock lock(mutex_);
  return heard_;
}

std::vector<std::string> ScriptedServer::lines() {
  std::vector<std::string> lines;
  for (const Heard& each : heard()) lines.push_back(each.line);
  return lines;
}

void ScriptedServer::accept_all() {
  std::vector<Fd> sockets;
  std::vector<std::jthread> threads;
  for (int socket = 0; (socket = accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)) >= 0;) {
    sockets.emplace_back(socket);
    threads.emplace_back(&ScriptedServer::serve, this, socket, static_cast<int>(sockets.size()));
  }
  for (const Fd& socket : sockets) shutdown(socket.get(), SHUT_RDWR);
}

void ScriptedServer::serve(int socket, int number) {
  while (auto request = receive_request(socket)) {
    request->connection = number;
    Answer answer;
    {
      const std::scoped_lock lock(mutex_);
      heard_.push_back(*request);
      answer = script_(*request);
    }
    send(socket, answer.bytes.data(), answer.bytes.size(), MSG_NOSIGNAL);
    if (answer.then_close) break;
  }
  shutdown(socket, SHUT_RDWR);
}

ScopedVariables::Values ScopedVariables::apply(const Values& values) {
  Values before;
  for (const auto& [name, value] : values) {
    const char* old = std::getenv(name.c_str());
    before[name] = old != nullptr ? std::optional<std::string>(old) : std::nullopt;
    value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str());
  }
  return before;
}

}  // namespace dsec::layers
