#include "cli/syntax/syntax.h"
#include "cli/vm/console.h"
#include "cli/vm/desktop.h"
#include "cli/vm/vnc.h"

namespace dsec::cli {
namespace {

template <class Options>
std::pair<Syntax, Options&> add_for_a_vm(const Syntax& vm, const char* name, const char* summary,
                                         Result<int> (*run)(const Options&)) {
  const std::pair<Syntax, Options&> added = vm.command(name, summary, run);
  added.first.positional("SANDBOX", &added.second.sandbox, "Its id, or the start of it");
  return added;
}

}  // namespace

void add_vm_commands(const Syntax& dsec) {
  const Syntax vm =
      dsec.under("Sandboxes").group("vm", "Use a full VM's screen, keyboard, mouse and console");

  const auto [screenshot, shot] =
      add_for_a_vm(vm, "screenshot", "Save the screen as a PNG", run_screenshot);
  screenshot.positional("FILE", &shot.file, "Or - for standard output");
  screenshot.examples({"dsec vm screenshot 3f9a screen.png"});

  const auto [type, typing] = add_for_a_vm(vm, "type", "Type text", run_type);
  type.positional("TEXT", &typing.text, "What a US keyboard has");
  type.flag("--enter", &typing.presses_enter, "Then press Enter");
  type.examples({"dsec vm type 3f9a 'ls -l' --enter"});

  const auto [press, pressing] =
      add_for_a_vm(vm, "press", "Press keys, one after another", run_press);
  press.positional("KEYS", &pressing.keys, "As enter, or ctrl+alt+t");
  press.examples({"dsec vm press 3f9a ctrl+alt+t"});

  const auto [click, clicking] = add_for_a_vm(vm, "click", "Click at a pixel", run_click);
  click.positional("X", &clicking.x, "From the left");
  click.positional("Y", &clicking.y, "From the top");
  click.option("--button", "left|middle|right", &clicking.button, "Which button (left)");
  click.option("-n,--count", "N", &clicking.count, "How often (1)");
  click.examples({"dsec vm click 3f9a 640 360 -n 2"});

  const auto [console, serial] =
      add_for_a_vm(vm, "console", "Show the serial console", run_console);
  console.flag("-i,--interactive", &serial.interactive, "Stay, and pass standard input on");
  console.examples({"dsec vm console -i 3f9a"});

  const auto [vnc, viewing] =
      add_for_a_vm(vm, "vnc", "Let a VNC viewer on this host connect", run_vnc);
  vnc.option(
      "--listen", "ADDRESS", &viewing.listen,
      "HOST:PORT or unix:PATH; whoever reaches it needs no password (" + viewing.listen + ")");
  vnc.examples({"dsec vm vnc 3f9a --listen 127.0.0.1:5901"});

  vm.command("guest-files", "Print a tar that adds dsec-guest to a system", run_guest_files)
      .first.examples({"dsec vm guest-files | tar -x -C /mnt/disk"});
}

}  // namespace dsec::cli
