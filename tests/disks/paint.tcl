# The program that the desktop disk boots to. A click on the upper half of the screen leaves a red
# dot, and a line typed in the lower half, if it is a colour, paints the upper half.
# It tells the serial console what it sees.
set serial [open /dev/ttyS0 {WRONLY NOCTTY}]
fconfigure $serial -buffering line
proc tell {text} {
    update idletasks
    winfo pointerxy .
    puts $::serial "paint: $text"
}
proc take_line {} {
    set line [.line get]
    .line delete 0 end
    catch {.paper configure -background $line}
    tell "typed <$line>"
}

wm geometry . [winfo screenwidth .]x[winfo screenheight .]+0+0
canvas .paper -background #0000ff -highlightthickness 0
entry .line -font {Sans 24} -background white
place .paper -relwidth 1 -relheight 0.5
place .line -rely 0.5 -relwidth 1 -relheight 0.5

bind .paper <Button-1> {
    .paper create oval [expr %x-20] [expr %y-20] [expr %x+20] [expr %y+20] -fill #ff0000
    tell "down 1 at %x,%y"
}
bind .paper <Double-Button-1> {tell "double at %x,%y"}
bind .paper <Control-Button-1> {tell "control at %x,%y"}
bind .paper <ButtonRelease-1> {tell "up 1 at %x,%y"}
bind .paper <Button> {tell "down %b at %x,%y"}
bind .line <Button-1> {focus -force .line; tell focused}
bind .line <Return> take_line
tkwait visibility .paper
after idle {tell ready}
