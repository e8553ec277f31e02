fn main() -> std::process::ExitCode {
    countersign_host::helper::run_if_helper();
    countersign::cli::main()
}
