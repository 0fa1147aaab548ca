from accel_lint.frontends.cli import main

if __name__ == "__main__":
    main()
