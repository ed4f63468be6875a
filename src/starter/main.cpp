// dsec-starter: the starter whose children execute a command.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "starter/serve.h"

int main() {
  using dsec::starter::Event;
  using dsec::starter::give_up;
  fcntl(dsec::starter::socket_number, F_SETFD, FD_CLOEXEC);
  dsec::starter::serve();
  const int command = dsec::starter::await_call();

  struct stat status{};
  if (fstat(command, &status) != 0) give_up(Event::failed, 1);
  const auto size = static_cast<size_t>(status.st_size);
  // The text, and behind it room for a pointer to each of its strings and two ends of lists.
  const size_t text_words = (size / sizeof(char*)) + 1;
  void* const memory = mmap(nullptr, (text_words + size + 2) * sizeof(char*),
                            PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED || pread(command, memory, size, 0) != status.st_size)
    give_up(Event::failed, 1);

  char* const text = static_cast<char*>(memory);
  char** const argv = static_cast<char**>(memory) + text_words;
  const long count = std::strtol(text, nullptr, 10);
  char** next = argv;
  for (char* at = text + std::strlen(text) + 1; at < text + size; at += std::strlen(at) + 1) {
    if (next == argv + count) ++next;
    *next++ = at;
  }
  environ = argv + count + 1;
  execvp(argv[0], argv);
  give_up(Event::cannot_execute, errno == ENOENT ? 127 : 126);
}
