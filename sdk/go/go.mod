module celgate.dev/celgate

go 1.24
