"""What an image gives away."""


class Leak: ...
