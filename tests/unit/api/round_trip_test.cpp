#include <gmock/gmock.h>

#include "api/fake_node.h"
#include "api/native/api.h"
#include "auth/directory.h"
#include "base/file.h"
#include "service/client.h"

// The C++ client against the native API, over loopback.
namespace dsec::test {
namespace {

using testing::HasSubstr;
using namespace std::string_literals;

const Caller anyone;
const std::string odd = "a/b c+d&e=f?g#%é";

class RoundTrip : public testing::Test {
 protected:
  template <class T, class... Arguments>
  void expect_call(Task<Result<T>> call, std::string name, const Arguments&... arguments) {
    const Result<T> result = block_on(std::move(call));
    EXPECT_TRUE(result) << name << ": " << result.error().message;
    EXPECT_EQ(node_.last_call(), describe(name, arguments...));
  }

  static Task<Result<std::string>> drain(Task<Result<std::unique_ptr<ByteSource>>> opening) {
    DSEC_CO_ASSIGN(const auto source, co_await std::move(opening));
    co_return co_await http::read_whole(*source, std::nullopt, GiB);
  }

  // The items of a stream, to its result.
  Task<Result<std::vector<std::string>>> follow(OutputCursor cursor) {
    DSEC_CO_ASSIGN(const auto stream, co_await sandboxes_.follow(anyone, odd, odd, cursor));
    std::vector<std::string> items;
    for (;;) {
      DSEC_CO_ASSIGN(const OutputStream::Item item, co_await stream->next());
      items.push_back(std::visit([](const auto& value) { return json::dump(value); }, item));
      if (std::holds_alternative<CommandResult>(item)) co_return items;
    }
  }

  void open_stream(RawSocket& socket) {
    socket.send(concat("GET /v1/sandboxes/s/processes/p/stream HTTP/1.1\r\nAuthorization: Bearer ",
                       token_, "\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n",
                       "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: ", std::string(22, 'A'),
                       "==\r\n\r\n"));
    ASSERT_THAT(socket.read_through("\r\n\r\n"), testing::StartsWith("HTTP/1.1 101"));
    ASSERT_EQ(node_.open_streams, 1);
  }

  RawSocket open_port() {
    std::array<int, 2> pair{};
    EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair.data()), 0);
    fcntl(pair[0], F_SETFL, O_NONBLOCK);
    node_.port_socket = pair[0];
    return RawSocket(Fd(pair[1]));
  }

  ScratchDir dir_;
  std::unique_ptr<meta::Store> store_ = meta::open_sqlite(dir_.path + "/access.db").value();
  Directory directory_{*store_};
  Authenticator authenticator_ = Authenticator::open(dir_.path, directory_).value();
  std::string token_ = read_file(AT_FDCWD, dir_.path + "/admin.token").value();
  FakeNode node_;
  WorkerPool workers_{1};
  Budget body_memory_{96 * MiB};
  TestServer server_{api::native_handler(
      {&node_, &node_, &node_, authenticator_, workers_, workers_, body_memory_})};
  Client client_{{server_.url(), token_}};
  Sandboxes& sandboxes_ = client_.sandboxes();
  Images& images_ = client_.images();
};

TEST_F(RoundTrip, SandboxAndImageCallsKeepTheirArguments) {
  const CreateRequest create = {
      .spec = {.container_image = odd, .ttl_running_stop = std::nullopt}, .count = 2, .key = odd};
  expect_call(sandboxes_.create(anyone, create), "create", create);
  expect_call(sandboxes_.cancel_create(anyone, odd), "cancel_create", odd);
  expect_call(sandboxes_.info(anyone, odd), "info", odd);
  const SandboxFilter filter = {odd, {{"a b", odd}, {"empty", ""}}, SandboxState::stopped};
  expect_call(sandboxes_.list(anyone, filter), "list", filter);
  for (const StopRequest stop : {StopRequest{}, StopRequest{0.25}}) {
    expect_call(sandboxes_.stop(anyone, odd, stop), "stop", odd, stop);
  }
  expect_call(images_.list(anyone), "list_images");
  expect_call(images_.inspect(anyone, odd), "inspect", odd);
  expect_call(images_.remove(anyone, odd), "remove_image", odd);
  expect_call(client_.admin().status(anyone), "status", "admin"s, "default"s);
}

TEST_F(RoundTrip, ProcessCallsKeepTheirArguments) {
  const CommandSpec spec = {.argv = {odd}, .stdin_data = {"\xff"}, .terminal = TerminalSize{3, 4}};
  const std::string id = "sandbox";
  expect_call(sandboxes_.run(anyone, id, spec), "run", id, spec);
  expect_call(sandboxes_.spawn(anyone, id, spec), "spawn", id, spec);
  expect_call(sandboxes_.processes(anyone, id), "processes", id);
  node_.output = {CommandResult()};
  expect_call(sandboxes_.wait(anyone, id, odd), "wait", id, odd);
  expect_call(sandboxes_.feed(anyone, id, odd, "in", false), "feed", id, odd, "in"s, false);
  expect_call(sandboxes_.feed(anyone, id, odd, "", true), "feed", id, odd, ""s, true);
  expect_call(sandboxes_.signal(anyone, id, odd, {9}), "signal", id, odd, SignalRequest{9});
  expect_call(sandboxes_.resize(anyone, id, odd, {3, 4}), "resize", id, odd, TerminalSize{3, 4});
  expect_call(sandboxes_.kill(anyone, id, odd), "kill", id, odd);
}

TEST_F(RoundTrip, FileCallsKeepTheirArguments) {
  const FileRequest file = {.path = odd, .user = "agent"};
  expect_call(sandboxes_.stat(anyone, odd, file), "stat", odd, file);
  expect_call(sandboxes_.list_dir(anyone, odd, file), "list_dir", odd, file);
  expect_call(drain(sandboxes_.read_file(anyone, odd, file)), "read_file", odd, file);
  expect_call(drain(sandboxes_.download(anyone, odd, file)), "download", odd, file);
  StringSource empty("");
  expect_call(sandboxes_.upload(anyone, odd, file, empty), "upload", odd, file);
  const FileRequest write = {.path = "a", .mode = 04750};
  expect_call(sandboxes_.write_file(anyone, odd, write, empty), "write_file", odd, write);
  const FileRequest move = {.path = "a", .destination = odd};
  expect_call(sandboxes_.move(anyone, odd, move), "move", odd, move);
  const FileRequest remove = {.path = "a", .recursive = true};
  expect_call(sandboxes_.remove(anyone, odd, remove), "remove", odd, remove);
}

TEST_F(RoundTrip, ErrorsArriveWholeOnEveryKindOfCall) {
  const FileRequest file = {.path = "a"};
  for (const Failure& failure :
       {platform_fault(odd), invalid_request(odd), not_found(odd), permission_denied(odd),
        quota_exceeded(odd), overloaded(odd), sandbox_gone(odd, EndReason::wrecked)}) {
    node_.failure = failure.error();
    const auto expect_failure = [&](auto call) {
      const auto result = block_on(std::move(call));
      ASSERT_FALSE(result);
      EXPECT_EQ(json::dump(result.error()), json::dump(failure.error()));
    };
    StringSource large(std::string(16 * MiB, 'x'));
    expect_failure(sandboxes_.info(anyone, odd));
    expect_failure(sandboxes_.write_file(anyone, odd, file, large));
    expect_failure(drain(sandboxes_.read_file(anyone, odd, file)));
    expect_failure(follow({}));
    expect_failure(images_.import(anyone, {}, nullptr));
  }
}

TEST_F(RoundTrip, LargeJsonGoesBothWays) {
  const CommandSpec spec = {.argv = {"cat"}, .stdin_data = {pattern(MiB)}};
  node_.result.stdout_data = spec.stdin_data;
  const CommandResult result = block_on(sandboxes_.run(anyone, odd, spec)).value();
  EXPECT_TRUE(node_.last_call() == describe("run", odd, spec));
  EXPECT_TRUE(result.stdout_data.data == spec.stdin_data.data);
}

TEST_F(RoundTrip, AFileArrivesWholeOrAsAnError) {
  const FileRequest file = {.path = "a"};
  const std::string bytes = pattern(5 * MiB + 3);
  StringSource whole(bytes);
  ASSERT_TRUE(block_on(sandboxes_.write_file(anyone, odd, file, whole)));
  EXPECT_TRUE(block_on(drain(sandboxes_.read_file(anyone, odd, file))) == bytes);

  StringSource broken(bytes, not_found("the local file"));
  EXPECT_EQ(block_on(sandboxes_.write_file(anyone, odd, file, broken)).error().message,
            "the local file");
  EXPECT_TRUE(eventually([&] { return node_.last_call() == "cut short"; }));

  node_.file_end = permission_denied("unreadable");
  EXPECT_EQ(block_on(drain(sandboxes_.read_file(anyone, odd, file))).error().message, "unreadable");
  node_.file.clear();
  EXPECT_EQ(block_on(drain(sandboxes_.read_file(anyone, odd, file))).error().message, "unreadable");
}

TEST_F(RoundTrip, SnapshotAndStoreCallsKeepTheirArguments) {
  const PackRequest pack = {odd, {"/tmp/*", odd}};
  expect_call(sandboxes_.pack_diff(anyone, odd, pack), "pack_diff", odd, pack);
  const ForkRequest fork = {.count = 3, .timeout = 0.5, .request_id = odd};
  expect_call(sandboxes_.fork(anyone, odd, fork), "fork", odd, fork);
  const TagRequest tag = {.name = odd, .config = ImageConfig{.exposed_ports = {"80/tcp"}}};
  expect_call(images_.tag(anyone, tag), "tag", tag);
  const GcRequest gc = {.dry_run = true, .build_cache_age = 0, .forget_nodes = {odd}};
  expect_call(images_.collect_garbage(anyone, gc), "collect_garbage", gc);
  const ImportRequest placed = {"/source", odd, "/opt"};
  expect_call(images_.import(anyone, placed, {}), "import", placed);
  expect_call(images_.list_batches(anyone), "list_batches");
  expect_call(images_.cancel_batch(anyone, odd), "cancel_batch", odd);
}

TEST_F(RoundTrip, NoImagesNameIsTakenForARoute) {
  for (const std::string name : {"gc", "imports", "builds", "tags", "exports/x", "x/archive"}) {
    expect_call(images_.inspect(anyone, name), "inspect", name);
    expect_call(images_.remove(anyone, name), "remove_image", name);
    expect_call(drain(images_.export_archive(anyone, name)), "export_archive", name);
  }
}

TEST_F(RoundTrip, TheLargestBatchFitsAndItsReportsComeBack) {
  const ImportRequest image = {.source = "docker://registry.test/tasks/astropy-12907:v2"};
  const ImportBatchRequest request = {.images = std::vector(100'000, image), .refresh = true};
  EXPECT_EQ(block_on(images_.start_batch(anyone, request)).value().total, 100'000);

  node_.batch = {.id = odd,
                 .reports = {{.status = ImportStatus::imported, .digest = "sha256:0"},
                             {.index = 1, .error = not_found(odd).error()}}};
  const int64_t after = 7;
  EXPECT_EQ(json::dump(block_on(images_.follow_batch(anyone, odd, after)).value()),
            json::dump(node_.batch));
  EXPECT_EQ(node_.last_call(), describe("follow_batch", odd, after));
}

TEST_F(RoundTrip, AnExportThatFailsHalfWayIsAnError) {
  node_.file = pattern(700'000);
  EXPECT_TRUE(block_on(drain(images_.export_archive(anyone, odd))) == node_.file);
  node_.file_end = platform_fault("the store is down");
  EXPECT_EQ(block_on(drain(images_.export_archive(anyone, odd))).error().message,
            "the store is down");
}

TEST_F(RoundTrip, AnImportReportsItsProgress) {
  std::vector<int64_t> layers;
  const Images::OnProgress note = [&](const ImportProgress& progress) -> Task<> {
    layers.push_back(progress.layer);
    co_return;
  };
  EXPECT_EQ(block_on(images_.import(anyone, {"/source", odd}, note)).value().name, odd);
  EXPECT_THAT(layers, testing::ElementsAre(1, 2));
}

TEST_F(RoundTrip, AStreamKeepsChannelsOffsetsAndTheResult) {
  const OutputChunk out = {OutputChannel::out, int64_t{1} << 40, {pattern(300000)}};
  const OutputChunk err = {OutputChannel::err, 7, {"e"}};
  const CommandResult result = {.exit_code = 3};
  node_.output = {out, err, result};
  const OutputCursor cursor = {5, 7};
  const std::vector<std::string> expected = {json::dump(out), json::dump(err), json::dump(result)};
  EXPECT_TRUE(block_on(follow(cursor)) == expected);
  EXPECT_EQ(node_.last_call(), describe("follow", odd, odd, cursor));
}

TEST_F(RoundTrip, AVanishedPeerReleasesItsStream) {
  RawSocket peer(server_.url());
  open_stream(peer);
  peer.close();
  EXPECT_TRUE(eventually([&] { return node_.open_streams == 0; }));
}

TEST_F(RoundTrip, AVanishedPeerReleasesItsStreamWhileItsInputWaits) {
  node_.stdin_is_full = true;
  RawSocket peer(server_.url());
  open_stream(peer);
  peer.send("\x82\x81\0\0\0\0x"s);  // binary, one byte, masked with zeros
  ASSERT_TRUE(eventually([&] { return node_.last_call().starts_with("feed"); }));
  peer.close();
  EXPECT_TRUE(eventually([&] { return node_.open_streams == 0; }));
}

TEST_F(RoundTrip, ATunnelCarriesBytesAndHalfCloses) {
  const std::string bytes = pattern(2 * MiB);
  const std::jthread app([&, port = open_port()]() mutable {
    port.send(port.read_to_end());
    port.close();
  });
  auto echo = [&]() -> Task<Result<std::string>> {
    DSEC_CO_ASSIGN(const auto tunnel, co_await sandboxes_.connect(anyone, odd, 8000));
    DSEC_CO_TRY(co_await tunnel->write(bytes));
    DSEC_CO_TRY(co_await tunnel->finish_writing());
    co_return co_await http::read_whole(*tunnel, std::nullopt, GiB);
  };
  EXPECT_TRUE(block_on(echo()) == bytes);
  EXPECT_EQ(node_.last_call(), describe("connect", odd, int64_t{8000}));
}

TEST_F(RoundTrip, TheProxyKeepsTheTokenFromTheSandbox) {
  RawSocket app = open_port();
  const RawSocket client(server_.url());
  client.send(concat("GET /v1/proxy/s/80/",
                     authenticator_.sign_port(Authenticator::anyone(), "s", 80), "?q=%zz HTTP/1.1",
                     "\r\nAuthorization: Bearer ", token_, "\r\nX-Api-Key: ", token_,
                     "\r\nAuthorization: Bearer the-apps-own\r\n\r\n"));
  const std::string head = app.read_through("\r\n\r\n");
  EXPECT_THAT(head, testing::StartsWith("GET /?q=%zz HTTP/1.1\r\n"));
  EXPECT_THAT(head, HasSubstr("Authorization: Bearer the-apps-own"));
  EXPECT_THAT(head, testing::Not(HasSubstr(token_)));
}

}  // namespace
}  // namespace dsec::test
