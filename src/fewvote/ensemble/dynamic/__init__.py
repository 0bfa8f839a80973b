"""Dynamic selection: each row's members are chosen by how they did on its neighbours."""
