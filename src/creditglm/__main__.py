from creditglm.cli.app import main

main()
