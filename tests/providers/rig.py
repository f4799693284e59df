"""What the conformance suite needs of a provider, or of its stand-in."""


class Rig:
    provider = ""  # As --provider takes it.
    isolation = "nested"  # Or "in_place": what `status` is to say of its sandboxes.
    # After `paddock pause`: "running", "resting", or None if the machine is given up.
    when_paused = "resting"
    pause_keeps_processes = True

    def equip(self, user):
        """Gives the user the variables, files and settings that lead to it."""
        raise NotImplementedError

    def machines(self):
        """{its paddock.name label: "running" or "resting"}, as the provider itself has it. Those
        that are gone, or whose removal is under way, are left out."""
        raise NotImplementedError

    def destroy(self, name):
        """Behind Paddock's back, as an eviction or a colleague would."""
        raise NotImplementedError
