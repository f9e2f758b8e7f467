from gradcli.gates.record import Gate

GATES: list[Gate] = []
