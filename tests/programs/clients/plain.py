"""No annotations: `python -m nvtx` makes a range of each call."""


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def main():
    print(fibonacci(15))


main()
