VM_FILES += systemd/perfd.service systemd/perfd.socket systemd/perfd.sysusers
