"""Greets people, for trying Countersign."""


def greet(name):
    return "Hello " + name


def greet_all(names):
    return [greet(name) for name in names]


if __name__ == "__main__":
    print(greet("world"))
