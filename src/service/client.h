#pragma once

#include <memory>
#include <string>

#include "base/result.h"
#include "model/build.h"
#include "service/admin.h"
#include "service/images.h"
#include "service/sandboxes.h"

namespace dsec {

class Access;
class Desktops;
class Rollouts;
struct NodeInfo;
enum class NodeAction : uint8_t;

struct Endpoint {
  std::string url;  // "http[s]://HOST:PORT" or "unix:PATH"; several have commas between them
  std::string token;
  std::string ca_file;  // empty: the system's
  // Gives each connection in the place of `url`, for a server in this process.
  std::function<Task<Result<std::unique_ptr<Duplex>>>()> dial;
};

// $DSEC_STATE_DIR, or /var/lib/dsec.
std::string default_state_dir();

// $DSEC_URL and $DSEC_TOKEN, else server.url and admin.token in the state directory. The token
// file is used only for the URL that server.url names. $DSEC_PROJECT says which project to act in,
// and $DSEC_CA_FILE whom to trust.
Result<Endpoint> find_endpoint(const std::string& state_dir = default_state_dir());

// The service interfaces over the native API. It connects on demand, from any event loop or
// thread, and must outlive its calls and their streams. The token says who calls, so the `caller`
// arguments are not sent.
//
// A server that cannot be reached, and a reply or stream that ends early, are platform faults.
class Client {
 public:
  explicit Client(Endpoint endpoint);
  Client(Client&&) noexcept;
  Client& operator=(Client&&) noexcept;
  ~Client();

  Sandboxes& sandboxes();
  Rollouts& rollouts();
  Desktops& desktops();
  Images& images();
  Admin& admin();
  Access& access();

  Task<Result<std::vector<NodeInfo>>> nodes();
  // `node` is an id or a name.
  Task<Result<>> act_on_node(const std::string& node, NodeAction action);

  // The URL at which SandboxFusion's clients need no token.
  Task<Result<std::string>> run_code_url();

  // What makes Docker's API take the holder of the key with this SHA-256 for the caller.
  Task<Result<std::string>> docker_proof(std::string key_digest);

  // Imports every image in the output of `docker save`.
  Task<Result<std::vector<ImageInfo>>> load_images(ByteSource& archive);

  // `context` is a tar. An error from `on_progress` ends the build, as a lost connection does. It
  // is also called, with no instruction and no output, while a step is quiet.
  using OnBuildProgress = std::function<Task<Result<>>(const BuildProgress&)>;
  Task<Result<ImageInfo>> build(const BuildRequest& request, ByteSource& context,
                                const OnBuildProgress& on_progress);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace dsec
