from evidence_fw.cli import main

raise SystemExit(main())
