"""What EUReCA keeps in the scene, and how it is shown. RAS appears only here."""
