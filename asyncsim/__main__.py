from asyncsim.cli.app import main

main()
