"""Audit records name the token that was used."""

from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('reconciler', '0005_identity'),
    ]

    operations = [
        migrations.AddField(
            model_name='action',
            name='token',
            field=models.CharField(blank=True, default='', max_length=130),
        ),
        migrations.AddField(
            model_name='occurrence',
            name='token',
            field=models.CharField(blank=True, default='', max_length=130),
        ),
    ]
